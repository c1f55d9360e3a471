// Goroutines whose stacks grow, and which change threads, in the middle of a call.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var room [200]int
	room[depth] = depth
	if depth == 0 {
		time.Sleep(5 * time.Millisecond)
		runtime.GC()
		return 0
	}
	return descend(depth-1) + room[depth]
}

//go:noinline
func handle() int {
	return descend(49)
}

func main() {
	var group sync.WaitGroup
	sums := make([]int, 20)
	for i := range sums {
		group.Add(1)
		go func(i int) {
			sums[i] = handle()
			group.Done()
		}(i)
	}
	group.Wait()
	fmt.Println(sums[0], sums[19])
}
