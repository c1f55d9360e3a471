// Does a fixed amount of work on the main goroutine and on another.
package main

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func worker(result chan int) {
	result <- fibonacci(36)
}

func main() {
	result := make(chan int)
	go worker(result)
	println(fibonacci(36) + <-result)
}
