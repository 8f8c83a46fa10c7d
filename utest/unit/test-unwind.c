// SPDX-License-Identifier: MIT
/* What samples read from files that anyone may have made. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "event/user-names.h"
#include "sources/perf/frame-names.h"
#include "sources/perf/jit-map.h"
#include "sources/perf/unwind-table.h"
#include "unit.h"

TEST(a_frames_name_never_holds_a_joint)
{
	auto_buf struct buf name = { 0 };

	frame_name_put(&name, "a <  b\n", strlen("a <  b\n"));
	frame_name_put_symbol(&name, "read@@GLIBC_2.2");
	CHECK_TEXT(buf_string(&name), "a <b_read");
}

static const struct jit_function *read_and_find(struct jit_map *map, const char *text, size_t len,
						uint64_t address)
{
	auto_close int fd = memfd_create("map", 0);
	const struct jit_function *function;

	CHECK_OK(write_all(fd, text, len));
	CHECK_OK(jit_map_read(map, fd, len));
	CHECK_OK(jit_map_find(map, address, &function));
	return function;
}

TEST(a_jit_map_may_grow_be_rewritten_or_be_damaged)
{
	static const char text[] = "10 8 first\n0x10 0x4 second\n20 8 third\n";
	struct jit_map map = { 0 };

	CHECK_EQ(read_and_find(&map, text, 20, 0x12)->size, 8);
	CHECK_EQ(read_and_find(&map, text, strlen(text), 0x12)->size, 4);
	CHECK(!read_and_find(&map, "30 8 only\n", 10, 0x12));
	for (int round = 0; round < 2000; round++) {
		char copy[sizeof(text)];

		unit_mutate(memcpy(copy, text, sizeof(text)), sizeof(text));

		const struct jit_function *function = read_and_find(&map, copy, sizeof(copy), 0x12);

		CHECK(!function || function->name_at + function->name_len < map.text.len);
	}
	jit_map_release(&map);
}

TEST(names_of_user_addresses_may_be_damaged)
{
	static const char text[] = "7 20 other\n5 20 a b\nnonsense\n5 10 first\n";

	for (int round = 0; round < 2000; round++) {
		char copy[sizeof(text)];
		const struct trace_option option = { ID_USER_NAMES, sizeof(text) - 1, copy };
		struct user_names names = { 0 };

		memcpy(copy, text, sizeof(text));
		if (round)
			unit_mutate(copy, option.size);
		CHECK_OK(user_names_parse(&names, &option));

		const struct user_name *name = user_names_find(&names, 5, 0x20);

		CHECK(round || (name && name->len == 3 && !memcmp(name->text, "a b", 3)));
		CHECK(!name || name->text + name->len < copy + option.size);
		free(names.list.items);
	}
}

#ifdef HAVE_LIBDW

/* Returns how many of the rules for the first @len bytes of code at @start could be applied. */
static int apply_rules(int fd, uint64_t start, uint64_t len)
{
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	struct unwind_table table = unwind_table_read(&file);
	uint8_t bytes[256] = { 0 };
	const struct stack_copy stack = { bytes, 0, sizeof(bytes), sizeof(long) };
	int applied = 0;

	for (uint64_t address = start; address < start + len; address += 7) {
		struct frame_registers registers = { .known = UINT32_MAX };
		const struct unwind_rule *rule;

		CHECK_OK(unwind_table_find(&table, address, &rule));
		applied += rule && unwind_rule_apply(rule, &stack, 0, &registers);
	}
	unwind_table_release(&table);
	return applied;
}

TEST(damaged_unwind_tables_do_no_harm)
{
	auto_close int fd = memfd_create("program", 0);
	auto_buf struct buf bytes = { 0 };
	uint64_t code;

	CHECK_OK(read_file(AT_FDCWD, "/proc/self/exe", &bytes));
	CHECK_OK(write_all(fd, bytes.data, bytes.len));

	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	const Elf_Data *rules = elf_file_section(&file, ".eh_frame", NULL);
	char start[1024];

	if (file.header.e_machine == EM_ARM)
		return;
	CHECK(rules && elf_file_section(&file, ".text", &code));

	off_t at = (char *)memmem(bytes.data, bytes.len, rules->d_buf, sizeof(start)) - bytes.data;

	CHECK(apply_rules(fd, code, 8 * KiB) > 0);
	for (int round = 0; round < 100; round++) {
		unit_mutate(memcpy(start, rules->d_buf, sizeof(start)), sizeof(start));
		CHECK_OK(write_at(fd, start, sizeof(start), at));
		apply_rules(fd, code - KiB, 8 * KiB);
	}
}

#endif
