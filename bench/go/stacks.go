// The counterparts of ldb/stacks.cpp, which says what each counter means.
package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

var stackWorkloads = []workload{
	{"formatted_and_parked/1000000", func() counters { return formattedAndParked(1_000_000) }},
	{"deep_recursion/default", func() counters { return deepRecursion(func() {}) }},
	{"deep_recursion/collected", func() counters { return deepRecursion(debug.FreeOSMemory) }},
	{"big_buffers/10000", func() counters { return bigBuffers(10_000) }},
	{"big_buffers/100000", func() counters { return bigBuffers(100_000) }},
}

func formats(number int) bool {
	var room [32]byte
	text := fmt.Appendf(room[:0], "thread %d", number)
	return text[len(text)-1] == byte('0'+number%10)
}

// Formatting leaves garbage, and might grow a stack, though in Go 1.26 it does not. So Go gets the lesser of two
// figures: as the goroutines parked, and after a collection that shrinks stacks and returns all free memory.
func formattedAndParked(count int) counters {
	var shared struct {
		release            chan int
		ended              sync.WaitGroup
		formatted, arrived atomic.Int64
	}
	shared.release = make(chan int)
	shared.ended.Add(count)

	bytesBefore := memoryInUseBytes()
	for index := range count {
		go func() {
			if formats(index) {
				shared.formatted.Add(1)
			}
			shared.arrived.Add(1)
			<-shared.release
			shared.ended.Done()
		}()
	}
	for shared.arrived.Load() < int64(count) {
		runtime.Gosched()
	}
	asParked := memoryInUseBytes()
	debug.FreeOSMemory()
	bytes := min(asParked, memoryInUseBytes()) - bytesBefore
	verify(runtime.NumGoroutine() > count, "all the goroutines wait at once")

	close(shared.release)
	shared.ended.Wait()
	verify(shared.formatted.Load() == int64(count), "every goroutine formats its number")
	return counters{"bytes": bytes / float64(count)}
}

const levelBytes = 250

//go:noinline
func fill(locals *[levelBytes]byte, mark byte) {
	for index := range locals {
		locals[index] = mark
	}
}

func descend(levels int, peakBytes *float64) int {
	if levels == 0 {
		*peakBytes = peakMemoryBytes()
		return 0
	}
	var locals [levelBytes]byte
	mark := byte(levels)
	fill(&locals, mark)
	intact := descend(levels-1, peakBytes)
	if locals[0] == mark && locals[levelBytes-1] == mark {
		intact++
	}
	return intact
}

// Only a collection shrinks a stack, by half, and an idle program collects once in two minutes. So Go is measured both
// left alone, as ldb is, and with a collection forced at each poll.
func deepRecursion(atEachPoll func()) counters {
	const levels = 100_000_000 / levelBytes
	const polls = 12
	const pollPeriod = 250 * time.Millisecond
	bytesBefore := memoryInUseBytes()
	peakBytes := 0.0
	verify(descend(levels, &peakBytes) == levels, "every level keeps its locals")
	figures := counters{"peak_bytes": peakBytes - bytesBefore}
	for range polls {
		atEachPoll()
		time.Sleep(pollPeriod)
		figures["left_bytes"] = memoryInUseBytes() - bytesBefore
	}
	return figures
}

var bigBufferPool = sync.Pool{New: func() any { return new([1 << 20]byte) }}

// Go cannot do this on its stacks. It moves so large a local to the heap, or if older, leaves each goroutine's stack
// grown until several collections have passed. From the heap each call can fault in fresh pages, so Go gets a pool.
//
//go:noinline
func useBigBuffer(mark byte) bool {
	const pageBytes = 4096
	buffer := bigBufferPool.Get().(*[1 << 20]byte)
	defer bigBufferPool.Put(buffer)
	clear(buffer[:])
	for offset := 0; offset < len(buffer); offset += pageBytes {
		buffer[offset] = mark
	}
	for offset := 0; offset < len(buffer); offset += pageBytes {
		if buffer[offset] != mark {
			return false
		}
	}
	return true
}

func bigBuffers(count int) counters {
	const mostBytes = 2 << 30
	const goroutinesBetweenChecks = 500
	results := make(chan bool, 1)
	finish := make(chan struct{})
	began := time.Now()
	for index := range count {
		go func() {
			results <- useBigBuffer(byte(index | 1))
			<-finish
		}()
		verify(<-results, "the buffer keeps its marks")
		if index%goroutinesBetweenChecks == 0 {
			verify(memoryInUseBytes() < mostBytes, "it takes under 2 GiB")
		}
	}
	taken := time.Since(began)
	figures := counters{"thread_ns": float64(taken.Nanoseconds()) / float64(count), "peak_bytes": peakMemoryBytes()}
	verify(runtime.NumGoroutine() > count, "all the goroutines are alive at once")
	close(finish)
	return figures
}
