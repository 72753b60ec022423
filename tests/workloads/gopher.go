// Spends its time in known places, for as many milliseconds as its argument says.
// main calls serve, into which route is inlined, and that calls work. The goroutines keep the runtime
// busy on its own stacks: they allocate, yield, grow their stacks and read the clock.
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var sink int
var kept []byte

//go:noinline
func work(n int) {
	for i := 0; i < n; i++ {
		sink += i
	}
}

func route(n int) {
	work(n) // the inlined call
}

//go:noinline
func serve(n int) {
	route(n) // the outer call
	sink++
}

//go:noinline
func descend(depth int) int {
	var room [16]int
	if depth > 0 {
		room[depth%16] = descend(depth - 1)
	}
	return room[sink&15]
}

//go:noinline
func stir(done chan bool) {
	for i := 0; i < 20; i++ {
		kept = make([]byte, 40000)
		runtime.Gosched()
		sink += time.Now().Nanosecond()
	}
	descend(20)
	done <- true
}

var extra = func() {}

func main() {
	ms, _ := strconv.Atoi(os.Args[1])
	done := make(chan bool)
	for end := time.Now().Add(time.Duration(ms) * time.Millisecond); time.Now().Before(end); {
		go stir(done)
		serve(100000)
		extra()
		<-done
	}
}
