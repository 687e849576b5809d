// Command tangle resumes functions in every way that Go can, from inside loops that overlap.
package main

import "runtime"

type record struct {
	words [11]uint64
	tail  [3]byte
	next  *record
}

var sum uint64

func mix(n int) { sum = sum*1099511628211 + uint64(n) }

// overlapping has loops that neither nest nor have one entry.
func overlapping(n int, yield func()) {
	if n%3 == 0 {
		goto third
	}
first:
	mix(n)
	yield()
	n += 7
second:
	mix(n + 1)
	if n%5 < 3 && n < 300 {
		goto first
	}
third:
	yield()
	n++
	if n < 400 {
		goto second
	}
}

// deep grows the stack, so that every frame beneath it is resumed.
func deep(n int) (r record) {
	for i := range 2 {
		if n > 0 && i == n%2 {
			r = deep(n - 1)
		}
		r.words[n%11] += uint64(n + i)
		r.tail[n%3]++
	}
	return r
}

func recovers(n int, list []int, r *record) (result int) {
	for i := range n % 4 {
		defer mix(i)
	}
	defer func() {
		if recover() != nil {
			result = -n
		}
	}()
	for i := range n {
		result += list[i]
		if i == 2 && n%2 == 0 {
			result += int(r.words[1])
		}
	}
	return result
}

func main() {
	done := make(chan bool)
	go func() { // so that yielding switches goroutines
		for {
			select {
			case <-done:
				return
			default:
				runtime.Gosched()
			}
		}
	}()
	defer close(done)
	var list *record
	for n := range 9 {
		overlapping(n, runtime.Gosched)
		r := deep(500 * n)
		r.next, list = list, &r
		runtime.GC()
		mix(recovers(n, []int{1, 2, 3, 4, 5}, nil))
	}
	for r := list; r != nil; r = r.next {
		for _, word := range r.words {
			mix(int(word) + int(r.tail[2]))
		}
		*r = record{next: r.next}
		mix(int(r.words[10]) + int(r.tail[2]))
	}
	println(sum)
}
