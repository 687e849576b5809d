/* What only reproducers need. This fill is the driver's, written for length and not for speed. */

static inline unsigned char *fill(unsigned char *bytes, unsigned size, unsigned seed) {
  for (unsigned i = 0, x; i < size; i++)
    x = (i % 10007 + seed * 7919) * 2654435761u, bytes[i] = seed ? (x ^ x >> 15) * 2246822519u >> 25 : 0xee;
  return bytes;
}

static inline unsigned fnv1a(const unsigned char *bytes, long size) {
  unsigned hash = 2166136261u;
  while (size--) hash = (hash ^ *bytes++) * 16777619;
  return hash;
}
