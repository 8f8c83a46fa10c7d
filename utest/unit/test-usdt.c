// SPDX-License-Identifier: MIT
#include "kernel/probes/usdt.h"

#include "unit.h"

static const char *print_arguments(const struct usdt_arguments *arguments, struct buf *out)
{
	for (size_t i = 0; i < arguments->count; i++) {
		const struct usdt_argument *one = &arguments->items[i];

		buf_puts(out, i ? " " : "");
		if (one->location == USDT_CONSTANT)
			buf_printf(out, "%" PRId64, one->number);
		else if (one->location == USDT_REGISTER)
			buf_puts(out, one->base);
		else if (one->location == USDT_MEMORY)
			buf_printf(out, "%+" PRId64 "(%s)", one->number, one->base);
		else if (one->location == USDT_SYMBOL)
			buf_printf(out, "%.*s%+" PRId64, (int)one->symbol_len, one->symbol,
				   one->number);
		buf_printf(out, ":%s", one->location ? usdt_argument_type(one).text : "?");
	}
	return buf_string(out);
}

static void check_arguments(int machine, const char *text, const char *want)
{
	auto_buf struct buf printed = { 0 };
	struct usdt_arguments arguments;

	CHECK_OK(usdt_arguments_parse(text, machine, &arguments));
	CHECK_TEXT(print_arguments(&arguments, &printed), want);
}

TEST(usdt_operands)
{
	struct usdt_arguments arguments;

	check_arguments(EM_X86_64, "", "");
	check_arguments(EM_X86_64, "8@%rbx -4@%r15d 1@%sil -2@%ax %rdi",
			"%bx:u64 %r15:s32 %si:u8 %ax:s16 %di:u64");
	check_arguments(EM_X86_64, "-4@$-7 8@$0x10 8@-80(%rbx) 4@(%rax) 8f@8(%rsp)",
			"-7:s32 16:u64 -80(%bx):u64 +0(%ax):u32 +8(%sp):x64");
	check_arguments(EM_X86_64, "4@n.0(%rip) 4@8+t(%rip) 4@t-4(%rip) 4@t",
			"n.0+0:u32 t+8:u32 t-4:u32 t+0:u32");
	check_arguments(EM_X86_64, "4@(%rax,%rdx,4) 1@%ah 8f@%xmm0 8@$.LC0 4@%fs:t@tpoff 16@%rax",
			":? :? :? :? :? :?");
	check_arguments(EM_X86_64, "4@t(%rax) 4@t(,%rax,4) 4@8(%rip) 4@a-b(%rip) 4@",
			":? :? :? :? :?");
	check_arguments(EM_AARCH64, "8@x0 -4@w19 8@sp -4@-5 8@xzr",
			"%x0:u64 %x19:s32 %sp:u64 -5:s32 0:u64");
	check_arguments(EM_AARCH64, "-4@[sp, 12] 8@[x1] 8@[x29, #-8]",
			"+12(%sp):s32 +0(%x1):u64 -8(%x29):u64");
	check_arguments(EM_AARCH64, "4@[x0, x1, lsl 2] 8@[x0, #:lo12:n] 8f@v0 8@x31 8@[x0, 8]!",
			":? :? :? :? :?");
	check_arguments(EM_S390, "8@%r8", ":?");
	CHECK_FAILS(usdt_arguments_parse("a a a a a a a a a a a a a", EM_X86_64, &arguments),
		    "more than 12");
}

struct description {
	uint64_t address, base, semaphore;
	char strings[80];
};

TEST(usdt_note_follows_a_prelinked_file)
{
	struct description bytes = { 0x1100, 0x2000, 0x3000, "shop\0order\0008@%rax" };
	struct usdt_note note;

	CHECK_OK(usdt_note_parse(cursor_over(&bytes, sizeof(bytes), false), 8, 0x12000, &note));
	CHECK_EQ(note.address, 0x11100);
	CHECK_EQ(note.semaphore, 0x13000);
	CHECK_TEXT(note.name, "order");
	CHECK_TEXT(note.arguments, "8@%rax");
	CHECK_FAILS(usdt_note_parse(cursor_over(&bytes, 30, false), 8, 0, &note), "cut short");
}

/* Whatever is accepted lies within the note, and gives the kernel only a register and a size. */
TEST(usdt_note_survives_mutation)
{
	static const struct description samples[] = {
		{ 1, 2, 3, "p\0n\0-4@$-7 8@-80(%rbx) 4@8+t.1(%rip) 1@%r9b 8f@(%rax,%rdx,4)" },
		{ 1, 2, 3, "p\0n\0-4@[sp, 12] 8@x0 -4@5 8@[x29, #-8] 2@wzr 4@[x0, x1, lsl 2]" },
	};
	size_t fetchable = 0;

	for (int round = 0; round < 30000; round++) {
		size_t len = sizeof(*samples) - unit_random_below(24);
		auto_free char *bytes = malloc(len);
		struct usdt_arguments arguments;
		struct usdt_note note;

		CHECK(bytes);
		unit_mutate(memcpy(bytes, &samples[round % 2], len), len);

		auto_error struct error *err =
			usdt_note_parse(cursor_over(bytes, len, false), 8, unit_random(), &note)
				?: usdt_arguments_parse(note.arguments,
							round % 2 ? EM_AARCH64 : EM_X86_64,
							&arguments);

		for (size_t i = 0; !err && i < arguments.count; i++) {
			const struct usdt_argument *one = &arguments.items[i];

			CHECK(one->len && one->text >= bytes && one->text + one->len < bytes + len);
			if (!one->location)
				continue;
			fetchable++;
			CHECK(one->size == 1 || one->size == 2 || one->size == 4 || one->size == 8);
			CHECK(!one->base[strspn(one->base, "%abcdiprsx0123456789")]);
			CHECK(!one->symbol ||
			      one->symbol + one->symbol_len <= one->text + one->len);
		}
	}
	CHECK(fetchable > 10000);
}
