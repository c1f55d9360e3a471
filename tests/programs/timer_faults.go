// Faults and is preempted, in threads that the C library has made.
package main

// #include "spin.h"
import "C"

import (
	"fmt"
	"runtime"
)

var nowhere *int

func fault() (count int) {
	defer func() {
		if recover() != nil {
			count = 1
		}
	}()
	return *nowhere
}

func work(faults chan int) {
	C.spin(100)
	count := 0
	for i := 0; i < 1000; i++ {
		count += fault()
	}
	runtime.GC()
	faults <- count
}

func main() {
	faults := make(chan int)
	for i := 0; i < 3; i++ {
		go work(faults)
	}
	fmt.Println(<-faults+<-faults+<-faults, "faults")
}
