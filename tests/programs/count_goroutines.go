// Goroutines whose stacks move. Each mode calls hot() a known number of times under known callers.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
)

//go:noinline
func hot() (sum int) {
	for i := 0; i < rounds; i++ {
		sum += i
	}
	return
}

var rounds = 1000000

//go:noinline
func deep(n int) int {
	var pad [100]int
	if n == 0 {
		return 0
	}
	pad[n%100] = n
	return deep(n-1) + pad[3]
}

//go:noinline
func grows() {
	deep(1000)
	hot()
}

// The collector shrinks the stack while its goroutine waits.
//
//go:noinline
func shrinks() {
	deep(5000)
	for i := 0; i < 4; i++ {
		runtime.GC()
		hot()
	}
}

var nowhere *int

//go:noinline
func fails(byFault bool) {
	defer func() {
		deep(3000)
		recover()
	}()
	if byFault {
		*nowhere = 1
	}
	panic("on purpose")
}

//go:noinline
func recovers() {
	fails(true)
	hot()
	runtime.GC()
	fails(false)
	hot()
}

// It runs long enough for the runtime to take its thread away by a signal.
//
//go:noinline
func preempted() {
	rounds = 200000000
	runtime.GOMAXPROCS(1)
	go func() {
		for {
			runtime.Gosched()
		}
	}()
	hot()
	deep(1000)
	hot()
}

//go:noinline
func work(started *sync.WaitGroup, proceed chan bool) {
	started.Done()
	<-proceed
	deep(8)
	runtime.Gosched()
	hot()
}

//go:noinline
func worker(started, ended *sync.WaitGroup, proceed chan bool) {
	work(started, proceed)
	ended.Done()
}

// All wait at once. The second round reuses the records of the first.
func many(count int) {
	rounds = 1000
	for round := 0; round < 2; round++ {
		var started, ended sync.WaitGroup
		proceed := make(chan bool)
		started.Add(count)
		ended.Add(count)
		for i := 0; i < count; i++ {
			go worker(&started, &ended, proceed)
		}
		started.Wait()
		close(proceed)
		ended.Wait()
	}
}

func main() {
	if count, err := strconv.Atoi(os.Args[1]); err == nil {
		many(count)
		return
	}
	map[string]func(){
		"grows": grows, "shrinks": shrinks, "recovers": recovers, "preempted": preempted,
	}[os.Args[1]]()
}
