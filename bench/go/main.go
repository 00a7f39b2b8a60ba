// Go's side of the comparison. It takes the flags, and writes the JSON, that compare/measurement.py needs of Google
// Benchmark. There is no go.mod, whose version would hold a newer Go to an older one's run-time defaults.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

type counters map[string]float64

var minSeconds = flag.Float64("benchmark_min_time", 0.5, "for which a short operation is repeated")

// A workload runs once, and gives its figures as counters. Its time is that of the whole run, unless it gives "real_time".
type workload struct {
	name string
	run  func() counters
}

func fail(problem any) {
	fmt.Fprintln(os.Stderr, "bench_go:", problem)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail(err)
	}
}

// verify ends the program unless the workload did what it claims to measure.
func verify(holds bool, claim string) {
	if !holds {
		fail("wrong result, expected that " + claim)
	}
}

func statusBytes(fields ...string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	check(err)
	total := 0.0
	for _, field := range fields {
		_, rest, found := strings.Cut(string(status), field)
		verify(found, "/proc/self/status has "+field)
		number, _, _ := strings.Cut(rest, "kB")
		kibibytes, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		check(err)
		total += kibibytes * 1024
	}
	return total
}

// These two are as in common/harness.hpp.
func memoryInUseBytes() float64 { return statusBytes("VmRSS:", "VmPTE:") }
func peakMemoryBytes() float64  { return statusBytes("VmHWM:", "VmPTE:") }

func main() {
	workers := flag.Int("workers", 1, "GOMAXPROCS")
	filter := flag.String("benchmark_filter", "", "run the workloads whose names match this regular expression")
	output := flag.String("benchmark_out", "/dev/stdout", "write the results to this file")
	list := flag.Bool("benchmark_list_tests", false, "print the names, and run nothing")
	protocol := flag.String("serve", "", "be a server for http or echo, and run no workload")
	flag.Parse()
	if *protocol != "" {
		serve(*protocol)
	}
	chosen, err := regexp.Compile(*filter)
	check(err)
	runtime.GOMAXPROCS(*workers)

	results := []map[string]any{}
	for _, each := range slices.Concat(schedulingWorkloads, stackWorkloads, loadWorkloads) {
		name := each.name + "/iterations:1"
		if !chosen.MatchString(name) {
			continue
		}
		if *list {
			fmt.Println(name)
			continue
		}
		began := time.Now()
		figures := each.run()
		result := map[string]any{"name": name, "real_time": time.Since(began).Nanoseconds(), "time_unit": "ns"}
		for counter, figure := range figures {
			result[counter] = figure
		}
		results = append(results, result)
	}
	if *list {
		return
	}
	report, err := json.MarshalIndent(map[string]any{"benchmarks": results}, "", "  ")
	check(err)
	check(os.WriteFile(*output, append(report, '\n'), 0o666))
}
