// SPDX-License-Identifier: MIT
/* What samples read from files that anyone may have made. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "event/user-names.h"
#include "sources/perf/elf-symbols.h"
#include "sources/perf/frame-names.h"
#include "sources/perf/jit-map.h"
#include "sources/perf/plt.h"
#include "sources/perf/unwind-table.h"
#include "unit.h"

TEST(a_frames_name_never_holds_a_joint)
{
	auto_buf struct buf name = { 0 };

	frame_name_put(&name, "a <  b\n", strlen("a <  b\n"));
	frame_name_put_symbol(&name, "read@@GLIBC_2.2");
	frame_name_put_symbol(&name, "read@plt");
	CHECK_TEXT(buf_string(&name), "a <b_readread@plt");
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

/* Damages the start of the section @name in a copy of this program, and calls @use each time. */
static void damage_section(const char *name, int rounds, size_t (*use)(int fd))
{
	auto_close int fd = memfd_create("program", 0);
	auto_buf struct buf bytes = { 0 };
	char start[1024];

	CHECK_OK(read_file(AT_FDCWD, "/proc/self/exe", &bytes));
	CHECK_OK(write_all(fd, bytes.data, bytes.len));

	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	const Elf_Data *data = elf_file_section(&file, name, NULL);

	if (file.header.e_machine != EM_X86_64 && file.header.e_machine != EM_AARCH64)
		return;
	CHECK(data && data->d_size >= sizeof(start) && use(fd) > 0);

	off_t at = (char *)memmem(bytes.data, bytes.len, data->d_buf, sizeof(start)) - bytes.data;

	for (int round = 0; round < rounds; round++) {
		unit_mutate(memcpy(start, data->d_buf, sizeof(start)), sizeof(start));
		CHECK_OK(write_at(fd, start, sizeof(start), at));
		use(fd);
	}
}

static size_t count_stubs(int fd)
{
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	struct elf_symbols symbols = { 0 };

	CHECK_OK(plt_read_stubs(&file, &symbols));
	array_for_each(stub, &symbols.stubs)
		CHECK(is_plt_name(stub->name));
	elf_symbols_release(&symbols);
	return symbols.stubs.count;
}

TEST(a_damaged_plt_does_no_harm)
{
	damage_section(".plt", 30, count_stubs);
	damage_section(".rela.plt", 30, count_stubs);
}

#ifdef HAVE_LIBDW

/* Returns how many of the rules at the start of the code could be applied. */
static size_t apply_rules(int fd)
{
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	struct unwind_table table = unwind_table_read(&file);
	uint8_t bytes[256] = { 0 };
	const struct stack_copy stack = { bytes, 0, sizeof(bytes), sizeof(long) };
	size_t applied = 0;
	uint64_t code;

	elf_file_section(&file, ".init", &code);
	for (uint64_t address = code; address < code + 16 * KiB; address += 7) {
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
	damage_section(".eh_frame", 100, apply_rules);
	damage_section(".eh_frame_hdr", 20, apply_rules);
}

#endif
