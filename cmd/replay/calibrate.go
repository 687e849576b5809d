package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/calibrate"
	"github.com/rndv-project/rndv/internal/host/mpijob"
)

func init() {
	register(command{32, "calibrate", "Measure an MPI library, and write the settings that make the model like it.", &calibrateCommand{}})
}

type calibrateCommand struct {
	Output   string        `short:"o" required:"" placeholder:"FILE" help:"The settings to write, for replay run --settings."`
	MPICC    string        `name:"mpicc" placeholder:"CC" help:"The library's compiler wrapper ($$MPICC, then the one beside the launcher)."`
	Timeout  time.Duration `default:"5m" help:"Give up after this long."`
	JSON     bool          `help:"Print the measurements as one JSON object."`
	Launcher []string      `arg:"" optional:"" help:"After --, the launcher's line without a program. Two ranks on each of two nodes measure both paths."`
}

func (c *calibrateCommand) Run() error {
	if len(c.Launcher) == 0 {
		return errors.New("give the launcher after --, as in: -o site.settings -- mpirun -np 2")
	}
	ctx, release := untilStopped()
	defer release()
	var m *calibrate.Measurement
	err := atomicfile.Write(c.Output, func(out io.Writer) (err error) {
		if m, err = calibrate.Measure(ctx, mpijob.Toolchain{Launcher: c.Launcher, MPICC: c.MPICC}, c.Timeout); err != nil {
			return err
		}
		text, err := m.Settings()
		if err == nil {
			_, err = io.WriteString(out, text)
		}
		return err
	})
	switch {
	case errors.Is(err, context.Canceled):
		return interrupted
	case err != nil || c.Output == "-":
		return err
	case c.JSON:
		return printValue(m)
	}
	say("%s", m.Library)
	printPath("Within a node", m.Within, "put two ranks on the first node")
	printPath("Between nodes", m.Between, "put ranks on two nodes")
	fmt.Fprintln(stdout)
	labelled(cyan, "next", "replay run --settings "+shellWord(c.Output)+" TRACE")
	return nil
}

func printPath(title string, p *calibrate.Path, howToMeasure string) {
	if p == nil {
		section(title, [][]string{{"not measured: " + howToMeasure}})
		return
	}
	rows := [][]string{{"bytes", "one way", "overhead", "MB/s"}}
	for _, s := range p.Samples {
		isShown := bits.OnesCount64(uint64(s.Size)) == 1 && bits.TrailingZeros64(uint64(s.Size))%4 == 2
		if s.Size == 0 || isShown || s.Size == p.EagerLimit || s.Size == p.EagerLimit+1 {
			rows = append(rows, []string{grouped(s.Size), s.OneWay.String(), s.Overhead.String(), grouped(1000 * s.Size / int64(max(s.OneWay, 1)))})
		}
	}
	section(fmt.Sprintf("%s, where the eager limit is %s", title, counted(p.EagerLimit, "byte")), rows)
}
