// Writes cpu.pprof and heap.pprof about itself, with labels, recursion and inlined calls.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var sink int
var kept [][]byte

func mix(n int) int {
	return n*n%7919 + n%13
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	for i := 0; i < 100000; i++ {
		sink += mix(i)
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept[i%10] = make([]byte, 4096)
	}
}

func main() {
	kept = make([][]byte, 10)
	runtime.MemProfileRate = 1
	allocate()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)

	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("stage", "descent"), func(context.Context) {
		for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
			descend(5)
		}
	})
	pprof.StopCPUProfile()
}
