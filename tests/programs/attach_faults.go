// For each line of input, more threads than before work and take faults, which Go handles itself.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
)

var nowhere *int

func fault() {
	defer func() { recover() }()
	*nowhere = 1
}

//go:noinline
func spin() (sum int) {
	for i := 0; i < 50_000_000; i++ {
		sum += i * i
	}
	return
}

func work(rounds chan *sync.WaitGroup) {
	runtime.LockOSThread()
	for round := range rounds {
		spin()
		fault()
		round.Done()
	}
}

func main() {
	var workers []chan *sync.WaitGroup
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("done") {
		for i := 0; i < 3; i++ {
			workers = append(workers, make(chan *sync.WaitGroup))
			go work(workers[len(workers)-1])
		}
		var round sync.WaitGroup
		round.Add(len(workers))
		for _, worker := range workers {
			worker <- &round
		}
		round.Wait()
	}
}
