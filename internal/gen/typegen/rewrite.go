package typegen

import "slices"

// Rewrite returns a copy with other predefined types, and with each distance in bytes changed by a function.
func (s *Spec) Rewrite(basic func(name string) *Spec, distance func(bytes int64) int64) *Spec {
	if s.Predefined() {
		return basic(s.Name)
	}
	t := &Spec{Name: s.Name, Fortran: s.Fortran}
	for _, old := range s.Old {
		t.Old = append(t.Old, old.Rewrite(basic, distance))
	}
	for i, list := range s.Args {
		list = slices.Clone(list)
		if s.Name == "resized" || s.HasDistances() && i == len(s.Args)-1 {
			for k := range list {
				list[k] = distance(list[k])
			}
		}
		t.Args = append(t.Args, list)
	}
	return t
}

// HasDistances reports whether the constructor's last argument is in bytes.
func (s *Spec) HasDistances() bool {
	return slices.Contains([]string{"hvector", "hindexed", "hindexed_block", "struct", "resized"}, s.Name)
}

// Over takes a type of chars as a layout, and returns it with another element in place of each char.
func (s *Spec) Over(element string, extent int64) *Spec {
	return s.Rewrite(func(string) *Spec { return New(element) }, func(bytes int64) int64 { return bytes * extent })
}

// Alignment returns the strictest alignment among the type's elements.
func (s *Spec) Alignment() int64 {
	align := int64(1)
	for _, part := range s.Steps() {
		for _, e := range leaves[part.Name] {
			align = max(align, e.Align)
		}
	}
	return align
}

// Flat returns a type with the same map, by "struct" or, if its elements are all alike, by "hindexed".
func (s *Spec) Flat(constructor string) *Spec {
	m, flat := s.Map(), &Spec{Name: constructor, Args: make([][]int64, 2)}
	for i, e := range m.Entries {
		if last := m.Entries[max(i-1, 0)]; e.Basic == last.Basic && e.At == last.At+last.Size {
			flat.Args[0][len(flat.Args[0])-1]++
			continue
		}
		flat.Args[0], flat.Args[1] = append(flat.Args[0], 1), append(flat.Args[1], e.At)
		if i == 0 || constructor == "struct" {
			flat.Old = append(flat.Old, New(e.Basic))
		}
	}
	lb, extent := m.Bounds()
	if _, natural := (Map{Entries: m.Entries}).Bounds(); natural != extent {
		return New("resized", flat, lb, extent)
	}
	return flat
}
