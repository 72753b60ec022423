// Writes each of Go's runtime profiles to NAME.pprof in the current directory.
// allocate makes 100 objects of 64 KiB, of which 25 stay alive. park runs in 7 goroutines with the
// label job=parked. wait blocks on a channel 3 times, and contend releases a contended mutex twice.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"time"
)

var kept [25][]byte
var sum int

//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept[i%len(kept)] = make([]byte, 64<<10)
	}
}

func mix(value int) int { return value*value%1000003 + value/7 }

//go:noinline
func spin() {
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		for i := 0; i < 1000000; i++ {
			sum = mix(sum + i)
		}
	}
}

// Returns once `count` goroutines are in the state, such as "[select (no cases)".
func awaitState(state string, count int) {
	buffer := make([]byte, 1<<16)
	for strings.Count(string(buffer[:runtime.Stack(buffer, true)]), state) < count {
		time.Sleep(time.Millisecond)
	}
}

//go:noinline
func park(context.Context) { select {} }

//go:noinline
func wait() {
	done := make(chan bool)
	go func() { awaitState("[chan receive", 1); close(done) }()
	<-done
}

//go:noinline
func contend() {
	var mutex sync.Mutex
	done := make(chan bool)
	mutex.Lock()
	go func() { mutex.Lock(); close(done) }()
	awaitState("[s", 1+7)
	mutex.Unlock()
	<-done
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	debug.SetGCPercent(-1) // a collection would allocate on behalf of allocate
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	allocate()
	for i := 0; i < 7; i++ {
		go pprof.Do(context.Background(), pprof.Labels("job", "parked"), park)
	}
	awaitState("[select (no cases)", 7)
	for i := 0; i < 3; i++ {
		wait()
	}
	contend()
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block", "mutex", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
	pprof.StartCPUProfile(create("cpu"))
	spin()
	pprof.StopCPUProfile()
}
