//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Only stridedLong needs more than SSE2, which every amd64 has. What these kernels add
// to their portable twins is tight loops and prefetching, which Go cannot express: the processor's
// own prefetcher stops at the end of each page. A prefetch never
// faults, so it may run past the end of a buffer.

// Each mover copies one block from (SI) to (DI), with a word at each end.
// AX is the size of the block.
#define FIRST(MOV, R) MOV (SI), R; MOV R, (DI)
#define LAST(MOV, R, back) MOV back(SI)(AX*1), R; MOV R, back(DI)(AX*1)
#define MOVE1 MOVBLZX (SI), DX; MOVB DX, (DI)
#define UPTO3 MOVWLZX (SI), DX; MOVW DX, (DI); MOVBLZX -1(SI)(AX*1), DX; MOVB DX, -1(DI)(AX*1)
#define UPTO8 FIRST(MOVL, DX); LAST(MOVL, DX, -4)
#define UPTO16 FIRST(MOVQ, DX); LAST(MOVQ, DX, -8)
#define UPTO32 FIRST(MOVOU, X0); LAST(MOVOU, X1, -16)
#define UPTO64 FIRST(MOVOU, X0); MOVOU 16(SI), X1; MOVOU X1, 16(DI); LAST(MOVOU, X2, -32); LAST(MOVOU, X3, -16)

// SIZES runs the loop for the size in AX, from 1 to 64: WORDS if that is a whole word, or else BLOCKS.
#define SIZES(WORDS, BLOCKS) \
	CMPQ AX, $8; JEQ size8; JGT above8; \
	CMPQ AX, $4; JEQ size4; JGT upto8; \
	CMPQ AX, $1; JGT upto3; \
	BLOCKS(size1, four1, MOVE1); \
above8: \
	CMPQ AX, $16; JEQ size16; JLT upto16; \
	CMPQ AX, $32; JLE upto32; \
	BLOCKS(upto64, four64, UPTO64); \
	BLOCKS(upto32, four32, UPTO32); \
	BLOCKS(upto16, four15, UPTO16); \
	BLOCKS(upto8, four7, UPTO8); \
	BLOCKS(upto3, four3, UPTO3); \
	WORDS(size4, four4, MOVL, DX, 4); \
	WORDS(size8, four8, MOVQ, DX, 8); \
	WORDS(size16, four16, MOVOU, X0, 16)

// LONG copies a block of over 64 bytes, and prefetches as much from R10 and from R11.
#define LONG(LINE) \
	LEAQ -64(AX), BX; XORL DX, DX; \
line: \
	PREFETCHT0 (R10)(DX*1); PREFETCHT0 (R11)(DX*1); \
	LINE(DX); ADDQ $64, DX; CMPQ DX, BX; JLT line; \
	LINE(BX)
#define AVX_LINE(at) VMOVDQU (SI)(at*1), Y0; VMOVDQU 32(SI)(at*1), Y1; VMOVDQU Y0, (DI)(at*1); VMOVDQU Y1, 32(DI)(at*1)
#define SSE_LINE(at) \
	MOVOU (SI)(at*1), X0; MOVOU 16(SI)(at*1), X1; MOVOU 32(SI)(at*1), X2; MOVOU 48(SI)(at*1), X3; \
	MOVOU X0, (DI)(at*1); MOVOU X1, 16(DI)(at*1); MOVOU X2, 32(DI)(at*1); MOVOU X3, 48(DI)(at*1)

// UNROLL takes CX steps, at least one: singly until a multiple of four is left, and then by fours.
#define UNROLL(start, four, ONE, FOUR) \
start: \
	TESTQ $3, CX; JEQ four; \
	ONE; DECQ CX; JNE start; \
	RET; \
	PCALIGN $32; \
four: \
	FOUR; SUBQ $4, CX; JNE four; \
	RET

#define STEP(MOVE) PREFETCHT0 (R10); MOVE; ADDQ R8, DI; ADDQ R9, SI; ADDQ R11, R10
#define STRIDED(start, four, MOVE) UNROLL(start, four, STEP(MOVE), STEP(MOVE); STEP(MOVE); STEP(MOVE); STEP(MOVE))

// MOVE_FOUR copies words that are R9 apart at SI and R8 apart at DI. R13 and R12 are three times that.
#define MOVE_FOUR(MOV, R) \
	MOV (SI), R; MOV R, (DI); \
	MOV (SI)(R9*1), R; MOV R, (DI)(R8*1); \
	MOV (SI)(R9*2), R; MOV R, (DI)(R8*2); \
	MOV (SI)(R13*1), R; MOV R, (DI)(R12*1)

// One prefetch in four is enough to open the next page.
#define FOUR_WORDS(MOV, R) \
	PREFETCHT0 (R10); LEAQ (R10)(R11*4), R10; \
	MOVE_FOUR(MOV, R); LEAQ (SI)(R9*4), SI; LEAQ (DI)(R8*4), DI
#define STRIDED_WORDS(start, four, MOV, R, size) UNROLL(start, four, STEP(FIRST(MOV, R)), FOUR_WORDS(MOV, R))

// func stridedShort(to, from unsafe.Pointer, toStride, fromStride, count, size int64, ahead uintptr, aheadStride int64, spread bool)
TEXT ·stridedShort(SB), NOSPLIT, $0-65
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ toStride+16(FP), R8
	MOVQ fromStride+24(FP), R9
	MOVQ count+32(FP), CX
	MOVQ size+40(FP), AX
	MOVQ ahead+48(FP), R10
	MOVQ aheadStride+56(FP), R11
	LEAQ (R8)(R8*2), R12
	LEAQ (R9)(R9*2), R13
	CMPB spread+64(FP), $0
	JEQ  bySize

	// A store that misses the cache holds up those after it, so words that are spread have a prefetch each, as other blocks do.
	CMPQ AX, $8
	JEQ  spread8
	CMPQ AX, $16
	JEQ  spread16
	CMPQ AX, $4
	JNE  bySize
	STRIDED(spread4, fourSpread4, FIRST(MOVL, DX))
	STRIDED(spread8, fourSpread8, FIRST(MOVQ, DX))
	STRIDED(spread16, fourSpread16, FIRST(MOVOU, X0))

bySize:
	SIZES(STRIDED_WORDS, STRIDED)

// func stridedLong(to, from unsafe.Pointer, toStride, fromStride, count, size, blocksAhead int64)
TEXT ·stridedLong(SB), NOSPLIT, $0-56
	MOVQ  to+0(FP), DI
	MOVQ  from+8(FP), SI
	MOVQ  toStride+16(FP), R8
	MOVQ  fromStride+24(FP), R9
	MOVQ  count+32(FP), CX
	MOVQ  size+40(FP), AX
	MOVQ  blocksAhead+48(FP), R12
	MOVQ  R12, R13
	IMULQ R8, R12
	IMULQ R9, R13

block:
	LEAQ (DI)(R12*1), R10
	LEAQ (SI)(R13*1), R11
	PREFETCHT0 -1(R10)(AX*1)
	PREFETCHT0 -1(R11)(AX*1)
	LONG(AVX_LINE)
	ADDQ R8, DI
	ADDQ R9, SI
	DECQ CX
	JNE  block
	VZEROUPPER
	RET

// func detectAVX() bool
TEXT ·detectAVX(SB), NOSPLIT, $0-1
	MOVB $0, ret+0(FP)
	MOVL $1, AX
	CPUID
	ANDL $(3<<27), CX // AVX, and XGETBV to ask whether the system saves its registers
	CMPL CX, $(3<<27)
	JNE  done
	XORL CX, CX
	XGETBV
	ANDL $6, AX
	CMPL AX, $6
	SETEQ ret+0(FP)

done:
	RET

// R8 is memory, and R9 the next offset. A scatter prefetches both ends of a cell that is no word.
#define PREFETCH_CELL(i) MOVLQSX (4*const_cellsAhead+i)(R9), BX; PREFETCHT0 (R8)(BX*1)
#define GATHER1(i, MOVE) PREFETCH_CELL(i); MOVLQSX i(R9), SI; ADDQ R8, SI; MOVE; ADDQ AX, DI
#define SCATTER1(i, MOVE) PREFETCH_CELL(i); ADDQ AX, BX; PREFETCHT0 -1(R8)(BX*1); MOVLQSX i(R9), DI; ADDQ R8, DI; MOVE; ADDQ AX, SI
#define ONE_CELL(CELL, MOVE) CELL(0, MOVE); ADDQ $4, R9
#define FOUR_CELLS(CELL, MOVE) CELL(0, MOVE); CELL(4, MOVE); CELL(8, MOVE); CELL(12, MOVE); ADDQ $16, R9
#define CELLS(start, four, CELL, MOVE) UNROLL(start, four, ONE_CELL(CELL, MOVE), FOUR_CELLS(CELL, MOVE))
#define GATHER(start, four, MOVE) CELLS(start, four, GATHER1, MOVE)
#define SCATTER(start, four, MOVE) CELLS(start, four, SCATTER1, MOVE)

#define GATHER_WORD(i, MOV, R, size) MOVLQSX (4*i)(R9), BX; MOV (R8)(BX*1), R; MOV R, (size*i)(DI)
#define SCATTER_WORD(i, MOV, R, size) PREFETCH_CELL(4*i); MOVLQSX (4*i)(R9), BX; MOV (size*i)(SI), R; MOV R, (R8)(BX*1)
#define ONE_WORD(WORD, packed, MOV, R, size) WORD(0, MOV, R, size); ADDQ $4, R9; ADDQ $size, packed
#define WORDS4(WORD, packed, MOV, R, size) \
	WORD(0, MOV, R, size); WORD(1, MOV, R, size); WORD(2, MOV, R, size); WORD(3, MOV, R, size); \
	ADDQ $16, R9; ADDQ $(4*size), packed
#define GATHER_WORDS(start, four, MOV, R, size) UNROLL(start, four, ONE_WORD(GATHER_WORD, DI, MOV, R, size), WORDS4(GATHER_WORD, DI, MOV, R, size))
#define SCATTER_WORDS(start, four, MOV, R, size) UNROLL(start, four, ONE_WORD(SCATTER_WORD, SI, MOV, R, size), WORDS4(SCATTER_WORD, SI, MOV, R, size))

// func gather(memory, packed unsafe.Pointer, offsets []int32, size int64)
TEXT ·gather(SB), NOSPLIT, $0-48
	MOVQ memory+0(FP), R8
	MOVQ packed+8(FP), DI
	MOVQ offsets_base+16(FP), R9
	MOVQ offsets_len+24(FP), CX
	MOVQ size+40(FP), AX
	SIZES(GATHER_WORDS, GATHER)

// func scatter(memory, packed unsafe.Pointer, offsets []int32, size int64)
TEXT ·scatter(SB), NOSPLIT, $0-48
	MOVQ memory+0(FP), R8
	MOVQ packed+8(FP), SI
	MOVQ offsets_base+16(FP), R9
	MOVQ offsets_len+24(FP), CX
	MOVQ size+40(FP), AX
	SIZES(SCATTER_WORDS, SCATTER)

// func raggedRuns(to, from unsafe.Pointer, toField, fromField int64, parts []part)
TEXT ·raggedRuns(SB), NOSPLIT, $0-56
	MOVQ to+0(FP), R8
	MOVQ from+8(FP), R9
	MOVQ toField+16(FP), R12
	MOVQ fromField+24(FP), R13
	MOVQ parts_base+32(FP), R14
	MOVQ parts_len+40(FP), CX
	SUBQ (R14)(R12*1), R8
	SUBQ (R14)(R13*1), R9

#define NEXT_RUN ADDQ $part__size, R14; DECQ CX; JNE run; RET

run:
	MOVQ (R14)(R12*1), DI
	MOVQ (R14)(R13*1), SI
	MOVQ part_node(R14), AX
	ADDQ R8, DI
	ADDQ R9, SI
	MOVQ node_size(AX), AX

	// Prefetch a later run, if there is one: its source, and as much of its target as a short one has.
	LEAQ       (const_partsAhead*part__size)(R14), BX
	CMPQ       CX, $const_partsAhead
	CMOVQLE    R14, BX
	MOVQ       (BX)(R12*1), R10
	MOVQ       (BX)(R13*1), R11
	PREFETCHT0 (R9)(R11*1)
	PREFETCHT0 (R8)(R10*1)
	PREFETCHT0 40(R8)(R10*1)

	CMPQ AX, $32
	JGT  above32
	CMPQ AX, $16
	JLT  below16
	UPTO32
	NEXT_RUN

above32:
	CMPQ AX, $64
	JGT  above64
	UPTO64
	NEXT_RUN

above64:
	LEAQ (const_bytesAhead+64)(DI), R10
	LEAQ (const_bytesAhead+64)(SI), R11
	LONG(SSE_LINE)
	NEXT_RUN

below16:
	CMPQ AX, $8
	JLT  below8
	UPTO16
	NEXT_RUN

below8:
	CMPQ AX, $4
	JLT  below4
	UPTO8
	NEXT_RUN

below4:
	CMPQ AX, $1
	JEQ  single
	UPTO3
	NEXT_RUN

single:
	MOVE1
	NEXT_RUN

// STRIP turns CX rows of four words at SI, R9 apart, into four rows at DI, R8 apart.
// It prefetches further along the rows that it reads, and through the rows that the next strip writes.
#define STRIP(row, MOV, R, size) \
row: \
	PREFETCHT0 64(SI); PREFETCHT0 (R11); \
	MOV (SI), R; MOV R, (DI); \
	MOV size(SI), R; MOV R, (DI)(R8*1); \
	MOV (2*size)(SI), R; MOV R, (DI)(R8*2); \
	MOV (3*size)(SI), R; MOV R, (DI)(R10*1); \
	ADDQ R9, SI; ADDQ $size, DI; ADDQ $(4*size), R11; DECQ CX; JNE row; \
	RET

#define TURN_SQUARE(at, first, second) \
	MOVOU at(SI), X0; MOVOU at(SI)(R9*1), X1; MOVO X0, X2; \
	PUNPCKLQDQ X1, X0; PUNPCKHQDQ X1, X2; MOVOU X0, first; MOVOU X2, second

// func transposeStrip(to, from unsafe.Pointer, toStride, fromStride, rows, size int64)
TEXT ·transposeStrip(SB), NOSPLIT, $0-48
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ toStride+16(FP), R8
	MOVQ fromStride+24(FP), R9
	MOVQ rows+32(FP), CX
	LEAQ (R8)(R8*2), R10
	LEAQ (DI)(R8*4), R11
	CMPQ size+40(FP), $8
	JEQ  size8
	JGT  size16
	STRIP(size4, MOVL, DX, 4)

	// Two rows at a time, which halves the stores.
size8:
	CMPQ CX, $2
	JLT  last8
	PREFETCHT0 128(SI)
	PREFETCHT0 128(SI)(R9*1)
	PREFETCHT0 (R11)
	TURN_SQUARE(0, (DI), (DI)(R8*1))
	TURN_SQUARE(16, (DI)(R8*2), (DI)(R10*1))
	LEAQ (SI)(R9*2), SI
	ADDQ $16, DI
	ADDQ $64, R11
	SUBQ $2, CX
	JNE  size8
	RET

	STRIP(last8, MOVQ, DX, 8)
	STRIP(size16, MOVOU, X0, 16)
