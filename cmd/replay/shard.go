package main

import (
	"fmt"
	"strconv"
	"strings"
)

// shard is the flag i/n. Part n is part 0, so job arrays may count from either.
type shard struct{ number, of int }

func (s *shard) UnmarshalText(text []byte) error {
	first, second, _ := strings.Cut(string(text), "/")
	number, err := strconv.Atoi(first)
	if err == nil {
		s.of, err = strconv.Atoi(second)
	}
	s.number = number
	if err != nil || s.of < 1 || number < 0 || number > s.of {
		return fmt.Errorf("%q is not a shard: write i/n, such as 2/8", text)
	}
	return nil
}
