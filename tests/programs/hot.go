// A hot function, with one that is inlined into it, in a goroutine; and work for the collector.
package main

import "time"

var kept [][]byte

func mix(sum, i int) int {
	return (sum*31 + i) % 1000003
}

//go:noinline
func hot() (sum int) {
	for i := 0; i < 3000000; i++ {
		sum = mix(sum, i)
	}
	return
}

//go:noinline
func outer(done chan int) {
	sum := 0
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		sum += hot()
		for i := 0; i < 5000; i++ {
			kept = append(kept[:len(kept)%9000], make([]byte, 500))
		}
	}
	done <- sum
}

func main() {
	done := make(chan int)
	go outer(done)
	<-done
}
