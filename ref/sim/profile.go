package sim

import (
	"fmt"
	"math"
	"strings"

	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/ref/ib"
	"github.com/rndv-project/rndv/ref/llc"
	"github.com/rndv-project/rndv/ref/portals"
	"github.com/rndv-project/rndv/ref/transport"
)

// A profile is a protocol family, with the limits that its wire format sets.
type profile struct {
	name     string
	maxTag   int32
	contexts uint32
	migrates bool // it uses one rail, and the hardware keeps the others as spares
	open     func(*transport.Job, *settings) []transport.Endpoint
}

func profiles() []profile {
	return []profile{
		{"ib", math.MaxInt32, math.MaxUint32, false, func(j *transport.Job, s *settings) []transport.Endpoint { return ib.New(j, s.ib) }},
		{"portals4", portals.MaxTag, portals.Contexts, true, func(j *transport.Job, s *settings) []transport.Endpoint { return portals.New(j, s.portals) }},
		{"llc", math.MaxInt32, llc.Contexts, true, func(j *transport.Job, s *settings) []transport.Endpoint { return llc.New(j, s.llc()) }},
	}
}

// Profiles returns the names that Options.Profile takes.
func Profiles() []string {
	var names []string
	for _, p := range profiles() {
		names = append(names, p.name)
	}
	return names
}

func findProfile(name string) (*profile, error) {
	for i, p := range profiles() {
		if strings.EqualFold(p.name, name) || name == "" && i == 0 {
			return &p, nil
		}
	}
	return nil, fmt.Errorf("profile %q: the profiles are %s%s", name, strings.Join(Profiles(), ", "), suggest.Hint(name, Profiles()))
}
