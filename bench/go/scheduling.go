// The counterparts of common/workloads.hpp and common/contention.hpp, which say what each measures.
package main

import (
	"os"
	"runtime"
	"runtime/trace"
	"slices"
	"sync"
	"time"
)

var schedulingWorkloads = []workload{
	{"yield/default", func() counters { return repeat(func() int { return yield(100, 10_000) }) }},
	{"traced_yield", tracedYield},
	{"yield_100k/default", func() counters { return repeat(func() int { return yield(100_000, 30) }) }},
	{"spawn_join/default", func() counters { return repeat(spawnAndJoin) }},
	{"channel/default", func() counters { return repeat(channelRoundTrips) }},
	{"condition/default", func() counters { return repeat(conditionRoundTrips) }},
	{"mutex_alone/default", func() counters { return repeat(func() int { return countUnderLock(1) }) }},
	{"mutex_of_8/default", func() counters { return repeat(func() int { return countUnderLock(8) }) }},
	{"skynet/default", skynet},
	{"fork_join/default", func() counters { return repeat(forkJoin) }},
	{"short_sleep/default", shortSleep},
}

const roundsInABatch = 100_000

// repeat gives the time of one operation, after a batch that warms up. A batch gives its number of operations.
func repeat(batch func() int) counters {
	batch()
	began, operations := time.Now(), 0
	for time.Since(began).Seconds() < *minSeconds {
		operations += batch()
	}
	return counters{"real_time": float64(time.Since(began).Nanoseconds()) / float64(operations)}
}

func inParallel(count int, body func()) {
	var ended sync.WaitGroup
	ended.Add(count)
	for range count {
		go func() {
			body()
			ended.Done()
		}()
	}
	ended.Wait()
}

func yield(threads, rounds int) int {
	inParallel(threads, func() {
		for range rounds {
			runtime.Gosched()
		}
	})
	return threads * rounds
}

func tracedYield() counters {
	file, err := os.Create("trace.out")
	check(err)
	check(trace.Start(file))
	defer trace.Stop()
	return repeat(func() int { return yield(100, 10_000) })
}

func spawnAndJoin() int {
	var ended sync.WaitGroup
	ran := 0
	body := func() {
		ran++
		ended.Done()
	}
	for range roundsInABatch {
		ended.Add(1)
		go body()
		ended.Wait()
	}
	verify(ran == roundsInABatch, "every thread runs once")
	return roundsInABatch
}

func channelRoundTrips() int {
	questions, answers := make(chan int64), make(chan int64)
	go func() {
		for value := range questions {
			answers <- value + 1
		}
	}()
	value := int64(0)
	for range roundsInABatch {
		questions <- value
		value = <-answers
	}
	close(questions)
	verify(value == roundsInABatch, "every question is answered once")
	return roundsInABatch
}

func conditionRoundTrips() int {
	var mutex sync.Mutex
	changed := sync.NewCond(&mutex)
	asked, answered := 0, 0
	go func() {
		mutex.Lock()
		defer mutex.Unlock()
		for answered < roundsInABatch {
			for asked == answered {
				changed.Wait()
			}
			answered = asked
			changed.Signal()
		}
	}()
	mutex.Lock()
	defer mutex.Unlock()
	for range roundsInABatch {
		asked++
		changed.Signal()
		for asked != answered {
			changed.Wait()
		}
	}
	return roundsInABatch
}

func countUnderLock(threads int) int {
	const total = 4_000_000
	var mutex sync.Mutex
	count := 0
	inParallel(threads, func() {
		for range total / threads {
			mutex.Lock()
			count++
			mutex.Unlock()
		}
	})
	verify(count == total, "no count is lost")
	return total
}

// With a WaitGroup, which is faster than the channels of the original.
func skynetSum(first, count int64) int64 {
	const fanOut = 10
	if count == 1 {
		return first
	}
	share := count / fanOut
	var sums [fanOut]int64
	var ended sync.WaitGroup
	ended.Add(fanOut)
	for child := range int64(fanOut) {
		go func() {
			sums[child] = skynetSum(first+child*share, share)
			ended.Done()
		}()
	}
	ended.Wait()
	total := int64(0)
	for _, sum := range sums {
		total += sum
	}
	return total
}

func skynet() counters {
	const leaves = 1_000_000
	figures := counters{}
	for _, counter := range []string{"first_ns", "second_ns"} {
		began := time.Now()
		verify(skynetSum(0, leaves) == leaves*(leaves-1)/2, "the leaves add up to 499999500000")
		figures[counter] = float64(time.Since(began).Nanoseconds())
	}
	return figures
}

func forkAndJoin(first, leaves uint64) uint64 {
	const stepsInALeaf = 20_000
	if leaves == 1 {
		for range stepsInALeaf {
			first = (first^(first>>29))*0xbf58476d1ce4e5b9 + 1
		}
		return first
	}
	var ended sync.WaitGroup
	var left uint64
	ended.Add(1)
	go func() {
		left = forkAndJoin(first, leaves/2)
		ended.Done()
	}()
	right := forkAndJoin(first+leaves/2, leaves/2)
	ended.Wait()
	return left ^ right
}

func forkJoin() int {
	verify(forkAndJoin(0, 4096) != 0, "the leaves run")
	return 1
}

func shortSleep() counters {
	const wanted = 100 * time.Microsecond
	late := make([]time.Duration, 500)
	for index := range late {
		before := time.Now()
		time.Sleep(wanted)
		late[index] = time.Since(before) - wanted
	}
	slices.Sort(late)
	return counters{"overshoot_ns": float64(late[len(late)/2].Nanoseconds())}
}
