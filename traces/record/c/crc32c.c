/* CRC-32C, by the processor's instruction where it has one. A state is the complement of a digest. */

enum { LANE = 512 };

static uint32_t crc_of_byte[256];
static uint32_t crc_past_lane[4][256]; /* what each byte of a state becomes after LANE zero bytes */
static bool crc_in_hardware;

static uint32_t crc_by_table(uint32_t state, const unsigned char *at, size_t size) {
    while (size--) state = crc_of_byte[(state ^ *at++) & 0xff] ^ state >> 8;
    return state;
}

static inline uint32_t crc_word(uint32_t state, const unsigned char *at) {
    uint64_t word, wide = state;
    memcpy(&word, at, 8);
#if defined(__x86_64__)
    __asm__("crc32q %1, %0" : "+r"(wide) : "r"(word));
#elif defined(__aarch64__)
    __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(wide) : "r"(word));
#endif
    return wide;
}

static inline uint32_t crc_half_word(uint32_t state, const unsigned char *at) {
    uint32_t half;
    memcpy(&half, at, 4);
#if defined(__x86_64__)
    __asm__("crc32l %1, %0" : "+r"(state) : "r"(half));
#elif defined(__aarch64__)
    __asm__(".arch_extension crc\n\tcrc32cw %w0, %w0, %w1" : "+r"(state) : "r"(half));
#endif
    return state;
}

static inline uint32_t past_lane(uint32_t s) {
    return crc_past_lane[0][s & 0xff] ^ crc_past_lane[1][s >> 8 & 0xff] ^ crc_past_lane[2][s >> 16 & 0xff] ^ crc_past_lane[3][s >> 24];
}

/* The instruction takes three cycles and can start in each, so three lanes run side by side. */
APART static uint32_t crc_three_lanes(uint32_t first, const unsigned char *at) {
    uint32_t second = 0, third = 0;
    for (int i = 0; i < LANE; i += 8) {
        first = crc_word(first, at + i);
        second = crc_word(second, at + LANE + i);
        third = crc_word(third, at + 2 * LANE + i);
    }
    return past_lane(past_lane(first) ^ second) ^ third;
}

static inline uint32_t crc_update(uint32_t state, const unsigned char *at, size_t size) {
    if (!crc_in_hardware) return crc_by_table(state, at, size);
    for (; size >= 3 * LANE; size -= 3 * LANE, at += 3 * LANE) state = crc_three_lanes(state, at);
    for (; size >= 8; size -= 8, at += 8) state = crc_word(state, at);
    if (size >= 4) state = crc_half_word(state, at), size -= 4, at += 4;
    return crc_by_table(state, at, size);
}

static void start_crc(void) {
    static const unsigned char zeros[LANE];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int bit = 0; bit < 8; bit++) state = state >> 1 ^ (state & 1 ? 0x82f63b78 : 0);
        crc_of_byte[byte] = state;
    }
    for (int place = 0; place < 4; place++) {
        uint32_t *past = crc_past_lane[place];
        for (uint32_t byte = 1; byte < 256; byte++) { /* a CRC is linear */
            uint32_t rest = byte & (byte - 1);
            past[byte] = rest ? past[rest] ^ past[byte ^ rest] : crc_by_table(byte << 8 * place, zeros, LANE);
        }
    }
#if defined(__x86_64__)
    crc_in_hardware = __builtin_cpu_supports("sse4.2");
#elif defined(__aarch64__)
    crc_in_hardware = getauxval(AT_HWCAP) & HWCAP_CRC32;
#endif
}
