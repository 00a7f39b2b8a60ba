// The counterparts of loads/main.cpp and common/scaling.hpp, which say what each counter means.
package main

import (
	"sync"
	"sync/atomic"
	"time"
)

var loadWorkloads = []workload{
	{"burst/heap", func() counters { return burst(newBurstBuffer, func(*burstBuffer) {}) }},
	{"burst/pool", pooledBurst},
	{"scaling/100", func() counters { return producersAndConsumers(100) }},
	{"scaling/1000", func() counters { return producersAndConsumers(1_000) }},
	{"scaling/10000", func() counters { return producersAndConsumers(10_000) }},
	{"scaling/100000", func() counters { return producersAndConsumers(100_000) }},
	{"scaling/1000000", func() counters { return producersAndConsumers(1_000_000) }},
}

type burstBuffer [256 << 10]byte

func newBurstBuffer() *burstBuffer { return new(burstBuffer) }

// A pool spares Go the clearing of each buffer, and the wait for a collection before one can be used again.
func pooledBurst() counters {
	pool := sync.Pool{New: func() any { return newBurstBuffer() }}
	return burst(func() *burstBuffer { return pool.Get().(*burstBuffer) }, func(used *burstBuffer) { pool.Put(used) })
}

func burst(acquire func() *burstBuffer, release func(*burstBuffer)) counters {
	const count = 20_000
	const pageBytes = 4096
	const sleeps = 3
	const sleepTime = 10 * time.Millisecond
	var ended sync.WaitGroup
	ended.Add(count)
	for index := range count {
		go func() {
			buffer, mark := acquire(), byte(index|1)
			for offset := 0; offset < len(buffer); offset += pageBytes {
				buffer[offset] = mark
			}
			for range sleeps {
				time.Sleep(sleepTime)
			}
			for offset := 0; offset < len(buffer); offset += pageBytes {
				verify(buffer[offset] == mark, "every buffer keeps its marks")
			}
			release(buffer)
			ended.Done()
		}()
	}
	ended.Wait()
	return counters{"peak_bytes": peakMemoryBytes()}
}

//go:noinline
func workOn(item uint64) uint64 {
	const steps = 32
	for range steps {
		item = (item ^ (item >> 7)) * 0x9e3779b97f4a7c15
	}
	return item
}

func producersAndConsumers(goroutines int64) counters {
	const bufferItems = 64
	const leastItems = 500_000
	const leastQuota = 10
	pairs := goroutines / 2
	quota := max(leastQuota, leastItems/pairs)

	buffer := make(chan int64, bufferItems)
	start, finish := make(chan struct{}), make(chan struct{})
	var ready, done sync.WaitGroup
	var total atomic.Int64
	produce := func() {
		for item := range quota {
			buffer <- item + 1
		}
	}
	consume := func() {
		sum := int64(0)
		for range quota {
			item := <-buffer
			workOn(uint64(item))
			sum += item
		}
		total.Add(sum)
	}
	live := func(role func()) {
		ready.Done()
		<-start
		role()
		done.Done()
		<-finish
	}

	ready.Add(int(2 * pairs))
	done.Add(int(2 * pairs))
	for range pairs {
		go live(produce)
		go live(consume)
	}
	ready.Wait()

	began := time.Now()
	close(start)
	done.Wait()
	taken := time.Since(began)

	close(finish)
	verify(total.Load() == pairs*quota*(quota+1)/2, "every item is consumed once")
	return counters{"item_ns": float64(taken.Nanoseconds()) / float64(pairs*quota)}
}
