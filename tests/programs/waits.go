// Waits in system calls, which block a thread and not only a goroutine.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func readsPipe(fd int) {
	syscall.Read(fd, make([]byte, 1))
}

func main() {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	time.AfterFunc(300*time.Millisecond, func() { syscall.Write(pipe[1], []byte{0}) })
	readsPipe(pipe[0])
}
