package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
)

// stopSignals leaves out those that the caller has had ignored, as nohup does.
var stopSignals = slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, signal.Ignored)

var fatalSignals = make(chan os.Signal, 1)

// dieTidily makes a signal remove the temporary files before it ends the process.
func dieTidily() {
	// A closed pipe is then an error like any other, and cannot end the process before a trace is written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signal.Notify(fatalSignals, stopSignals...)
	go func() {
		received := (<-fatalSignals).(syscall.Signal)
		atomicfile.Abandon()
		signal.Reset(received)
		_ = syscall.Kill(os.Getpid(), received) // so that a shell sees why
		time.Sleep(time.Second)
		os.Exit(128 + int(received))
	}()
}

// untilStopped is for a command that runs a job: until release, a signal only ends the context.
func untilStopped() (ctx context.Context, release func()) {
	ctx, stop := signal.NotifyContext(context.Background(), append(slices.Clip(stopSignals), os.Interrupt)...)
	signal.Stop(fatalSignals)
	return ctx, func() {
		signal.Notify(fatalSignals, stopSignals...)
		stop()
	}
}
