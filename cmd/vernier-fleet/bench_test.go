//go:build temporal

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func stepsOf(n int, command string) string {
	text := "steps:\n"
	for i := range n {
		text += fmt.Sprintf("  - {id: s%d, run: '%s'}\n", i, command)
	}
	return text
}

// BenchmarkStep gives what a step of `true` takes from `submit` to the end of `--wait`, the start of its run included.
func BenchmarkStep(b *testing.B) { timeSteps(b, startTemporal(b)) }

// BenchmarkStepOnAFasterServer is BenchmarkStep with a server that looks for new tasks more often.
func BenchmarkStepOnAFasterServer(b *testing.B) {
	timeSteps(b, startTemporal(b, "--dynamic-config-value", "history.transferProcessorMaxPollRPS=500"))
}

func timeSteps(b *testing.B, server *temporalServer) {
	const steps = 100
	s3, env := startS3(b)
	for _, store := range []string{"file://" + b.TempDir(), s3} {
		b.Run(store[:strings.Index(store, ":")], func(b *testing.B) {
			r := newRig(b, server.address, store, stepsOf(steps, "true"), env...)
			r.worker()
			for b.Loop() {
				r.ok("vernier-fleet", "submit", "job", "--repo", ".", "--wait", "--quiet")
			}
			b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(b.N*steps), "ms/step")
		})
	}
}

func timeBatch(b *testing.B, loop string, runs, workers int, concurrency string) time.Duration {
	r := newRig(b, startTemporal(b).address, b.TempDir(), loop)
	put(b, r.dir, "batch.jsonl", strings.Repeat("{}\n", runs))
	for range workers {
		defer r.worker("--concurrency", concurrency).kill()
	}
	began := time.Now()
	r.ok("vernier-fleet", "submit", "job", "--repo", ".", "--batch", "batch.jsonl", "--wait", "--quiet")
	return time.Since(began)
}

// BenchmarkWorkers compares three workers with one, each with two slots, on runs of five one-second steps.
func BenchmarkWorkers(b *testing.B) {
	const runs = 24
	for b.Loop() {
		one := timeBatch(b, stepsOf(5, "sleep 1"), runs, 1, "2")
		three := timeBatch(b, stepsOf(5, "sleep 1"), runs, 3, "2")
		b.ReportMetric(one.Seconds(), "s/one")
		b.ReportMetric(three.Seconds(), "s/three")
		b.ReportMetric(one.Seconds()/three.Seconds(), "times")
	}
}

// BenchmarkFullLoad gives the most that one machine does with the server and three workers on it, on runs of five steps of `true`.
func BenchmarkFullLoad(b *testing.B) {
	const runs = 300
	for b.Loop() {
		b.ReportMetric(runs/timeBatch(b, stepsOf(5, "true"), runs, 3, "4").Seconds(), "runs/s")
	}
}
