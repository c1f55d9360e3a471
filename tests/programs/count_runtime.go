// Allocates on several threads, with preemption, growing stacks, a fault and a child process.
package main

import (
	"fmt"
	"os/exec"
	"runtime"
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func (t *tree) size() int {
	if t.left == nil {
		return 1
	}
	return 1 + t.left.size() + t.right.size()
}

func fault() (reason interface{}) {
	defer func() { reason = recover() }()
	var nothing *tree
	return nothing.size()
}

func main() {
	runtime.GOMAXPROCS(4)
	go func() {
		for { // Only a signal can stop this for a collection.
		}
	}()
	sizes := make(chan int)
	for i := 0; i < 8; i++ {
		go func() {
			total := 0
			for round := 0; round < 20; round++ {
				total += grow(12).size()
			}
			sizes <- total
		}()
	}
	for i := 0; i < 8; i++ {
		fmt.Println(<-sizes, fault())
	}
	output, err := exec.Command("echo", "child").Output()
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
	fmt.Println(string(output), err, "collected:", statistics.NumGC > 1)
}
