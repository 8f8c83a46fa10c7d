// SPDX-License-Identifier: MIT
/* Properties of unpacking: all comes back, a cut gives a prefix, and damage is never silent. */
#include <sys/mman.h>
#include <zstd.h>
#ifdef HAVE_LIBLZMA
#include <lzma.h>
#endif

#include "base/gzip.h"
#include "base/io.h"
#include "base/unpack.h"
#include "format/foreign.h"
#include "unit.h"

static void pack_gzip(const char *plain, size_t len, struct buf *out)
{
	struct gzip gzip = { 0 };

	gzip_append(&gzip, plain, len, out);
	gzip_release(&gzip);
}

static void pack_zstd(const char *plain, size_t len, struct buf *out)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	char *at = buf_reserve(out, ZSTD_compressBound(len));

	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);

	size_t size = ZSTD_compress2(context, at, ZSTD_compressBound(len), plain, len);

	CHECK(!ZSTD_isError(size));
	buf_commit(out, at + size);
	ZSTD_freeCCtx(context);
}

#ifdef HAVE_LIBLZMA
static void pack_xz(const char *plain, size_t len, struct buf *out)
{
	size_t room = lzma_stream_buffer_bound(len), size = 0;
	char *at = buf_reserve(out, room);

	CHECK_EQ(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, (const uint8_t *)plain, len,
					 (uint8_t *)at, &size, room),
		 LZMA_OK);
	buf_commit(out, at + size);
}
#endif

static void (*const packers[])(const char *plain, size_t len, struct buf *out) = {
	pack_gzip,
	pack_zstd,
#ifdef HAVE_LIBLZMA
	pack_xz,
#endif
};

/* Some are larger than the unpacker's buffers, even when packed. */
static void make_plain(struct buf *out)
{
	size_t len = 1 + unit_random_below(unit_random_below(16) ? 5000 : 700 * KiB);
	uint64_t kinds = 1 + unit_random_below(256);

	buf_putc(out, 'T');
	while (out->len < len)
		buf_putc(out, (char)unit_random_below(kinds));
}

/* Members may be empty. */
static void pack(const struct buf *plain, size_t members, struct buf *out)
{
	size_t packer = unit_random_below(ARRAY_SIZE(packers));

	for (size_t at = 0; members--;) {
		size_t len = members ? unit_random_below(plain->len - at + 1) : plain->len - at;

		packers[packer](plain->data + at, len, out);
		at += len;
	}
}

static struct error *unpack(const struct buf *packed, struct buf *out)
{
	auto_close int fd = memfd_create("packed", MFD_CLOEXEC);
	scoped(unpacker) struct unpacker *unpacker = NULL;
	struct unpacked_block block;

	CHECK_OK(write_at(fd, packed->data, packed->len, 0));
	TRY(unpacker_open(fd, &unpacker));
	do {
		TRY(unpacker_next(unpacker, &block));
		buf_append(out, block.data, block.len);
	} while (block.len);
	return NULL;
}

static bool is_prefix(const struct buf *part, const struct buf *whole)
{
	return part->len <= whole->len &&
	       (!part->len || !memcmp(part->data, whole->data, part->len));
}

TEST(unpacking_gives_back_every_member_of_every_layer)
{
	for (int round = 0; round < 100; round++) {
		auto_buf struct buf plain = { 0 };
		auto_buf struct buf once = { 0 };
		auto_buf struct buf twice = { 0 };
		auto_buf struct buf got = { 0 };

		make_plain(&plain);
		pack(&plain, 1 + unit_random_below(4), &once);
		if (round % 2)
			pack(&once, 1 + unit_random_below(4), &twice);
		CHECK_OK(unpack(round % 2 ? &twice : &once, &got));
		CHECK(got.len == plain.len && is_prefix(&got, &plain));
	}
}

TEST(a_cut_archive_gives_a_prefix_and_says_so)
{
	const size_t longest_signature = 6;

	for (int round = 0; round < 100; round++) {
		auto_buf struct buf plain = { 0 };
		auto_buf struct buf packed = { 0 };
		auto_buf struct buf got = { 0 };

		make_plain(&plain);
		pack(&plain, 1, &packed);
		packed.len -= 1 + unit_random_below(round % 2 ? 4 : packed.len - longest_signature);
		CHECK_FAILS(unpack(&packed, &got), "cut short");
		CHECK(is_prefix(&got, &plain));
		/* The last four bytes of each format hold none of the contents. */
		CHECK(round % 2 == 0 || got.len == plain.len);
	}
}

TEST(a_changed_archive_is_never_silently_wrong)
{
	for (int round = 0; round < 200; round++) {
		auto_buf struct buf plain = { 0 };
		auto_buf struct buf packed = { 0 };
		auto_buf struct buf got = { 0 };

		make_plain(&plain);
		pack(&plain, 1, &packed);
		/* The signature stays, and so does zstd's flag for its checksum. */
		unit_mutate(packed.data + 6, packed.len - 6);

		auto_error struct error *err = unpack(&packed, &got);

		CHECK(err || (got.len == plain.len && is_prefix(&got, &plain)));
	}
}

TEST(any_start_of_a_foreign_file_gets_an_answer)
{
	static const char *const starts[] = { "\n\x04\x08\x01\x10\x02\n\x81\x01", "PERFILE2",
					      "# tracer: nop\n", " sh-1 [000] 1.5: x\n" };

	for (int round = 0; round < 200; round++) {
		const char *start = starts[round % ARRAY_SIZE(starts)];
		size_t len = 1 + unit_random_below(300);
		auto_free char *head = calloc(1, len);

		memcpy(head, start, MIN(len, strlen(start) + 1));
		unit_mutate(head, len);
		CHECK_FAILS(foreign_file_error(head, len, NULL), "not a trace.dat file");
	}
}
