// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/io.h"
#include "sources/perf/elf-symbols.h"
#include "sources/perf/names.h"
#include "sources/perf/reading.h"
#include "unit.h"

#define PMUS "."

#define TEMPLATE "/tmp/flyrec-pmus-XXXXXX"

static char directory[sizeof(TEMPLATE)];

/* As an AMD processor describes its PMU, with an event's bits in two places. */
static void enter_pmus(void)
{
	static const char *const files[][2] = {
		{ "cpu/type", "4\n" },
		{ "cpu/cpumask", "0,8\n" },
		{ "cpu/format/event", "config:0-7,32-35\n" },
		{ "cpu/format/umask", "config:8-15\n" },
		{ "cpu/format/inv", "config:23\n" },
		{ "cpu/format/wide", "config1:0-63\n" },
		{ "cpu/events/loads", "event=0xcd,umask=0x1\n" },
		{ "cpu/events/loads.scale", "2.3283064365386962890625e-10\n" },
		{ "cpu/events/loads.unit", "Joules\n" },
	};

	memcpy(directory, TEMPLATE, sizeof(TEMPLATE));
	CHECK(mkdtemp(directory) && !chdir(directory));
	CHECK(!mkdir("cpu", 0700) && !mkdir("cpu/format", 0700) && !mkdir("cpu/events", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		auto_close int fd = creat(files[i][0], 0600);

		CHECK_OK(write_all(fd, files[i][1], strlen(files[i][1])));
	}
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

static void remove_pmus(void)
{
	CHECK(!chdir("/") && !nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS));
}

TEST(perf_names_are_perfs)
{
	struct counter_specs specs = { 0 };

	enter_pmus();
	CHECK_OK(counter_specs_parse(&specs, PMUS,
				     " Cycles:u, r1a8,LLC-store-misses,cs,cs,"
				     "cpu/loads, umask=3,inv,name=mine/k,"));

	const struct counter_spec *all = specs.list.items;

	CHECK_EQ(specs.list.count, 5);
	CHECK(all[0].type == PERF_TYPE_HARDWARE && all[0].in_user && !all[0].in_kernel);
	CHECK(all[1].type == PERF_TYPE_RAW && all[1].config[0] == 0x1a8);
	CHECK(all[2].type == PERF_TYPE_HW_CACHE && all[2].config[0] == 0x10102);
	CHECK_EQ(all[3].config[0], PERF_COUNT_SW_CONTEXT_SWITCHES);
	CHECK_TEXT(all[4].name, "mine");
	CHECK_TEXT(all[4].unit, "Joules");
	CHECK(all[4].scale == 0x1p-32 && !all[3].scale);
	CHECK(all[4].config[0] == 0x8003cd && all[4].in_kernel && cpu_set_count(&all[4].cpus) == 2);
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "page-fault"), "did you mean page-faults");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "cpu/event=0x1000/"), "not fit in 12 bits");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "cpu/event=-1/"), "not a number");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "cpu/evnt=1/"), "event, inv, umask");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "cpu/event=1"), "is missing");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "gpu/event=1/"), "no PMU named 'gpu'");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "cpu/inv,name=mine/"), "two counters");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, "sched:sched_switch"), "with -e");
	CHECK_FAILS(counter_specs_parse(&specs, PMUS, " ,"), "empty");
	free(specs.list.items);
	remove_pmus();
}

TEST(perf_terms_land_in_their_bits_and_damage_is_survived)
{
	enter_pmus();
	for (int round = 0; round < 2000; round++) {
		uint64_t event = unit_random_below(1 << 12), umask = unit_random_below(1 << 8);
		uint64_t wide = unit_random(), raw = unit_random();
		struct counter_specs specs = { 0 };
		char text[200];
		int len = snprintf(text, sizeof(text),
				   "cpu/event=0x%" PRIx64 ",umask=%" PRIu64 ",wide=%" PRIu64
				   "/u,r%" PRIx64 ":k",
				   event, umask, wide, raw);

		CHECK_OK(counter_specs_parse(&specs, PMUS, text));
		CHECK_EQ(specs.list.count, 2);
		CHECK_EQ(specs.list.items[0].config[0],
			 (event & 0xff) | umask << 8 | event >> 8 << 32);
		CHECK_EQ(specs.list.items[0].config[1], wide);
		CHECK_EQ(specs.list.items[1].config[0], raw);
		unit_mutate(text, len);
		specs.list.count = 0;

		auto_error struct error *err = counter_specs_parse(&specs, PMUS, text);

		CHECK(err ? *error_message(err) : specs.list.count > 0);
		free(specs.list.items);
	}
	remove_pmus();
}

TEST(perf_counts_are_scaled_by_the_time_they_ran)
{
	const struct reading whole = { UINT64_MAX - 1, 40, 40 }, quarter = { 1000, 40, 10 };

	CHECK(!reading_is_scaled(whole) && reading_value(whole) == UINT64_MAX - 1);
	CHECK(reading_is_scaled(quarter) && reading_value(quarter) == 4000);
	CHECK_EQ(reading_value((struct reading){ 0, 40, 0 }), 0);
	CHECK(reading_value((struct reading){ UINT64_MAX, 2, 1 }) == UINT64_MAX);
}

/* This program's file, with its table of symbols and the place of one of its functions. */
struct program {
	int fd; /* a copy, to change */
	struct buf bytes;
	ElfW(Ehdr) * header;
	ElfW(Shdr) * sections, *table;
	uint64_t offset;
};

static struct program copy_program(void)
{
	struct program self = { open("copy", O_RDWR | O_CREAT, 0600) };

	CHECK_OK(read_file(AT_FDCWD, "/proc/self/exe", &self.bytes));
	CHECK_OK(write_all(self.fd, self.bytes.data, self.bytes.len));
	self.header = (void *)self.bytes.data;
	self.sections = self.table = (void *)(self.bytes.data + self.header->e_shoff);
	while (self.table->sh_type != SHT_SYMTAB)
		self.table++;

	uint64_t address = (uintptr_t)remove_one - getauxval(AT_ENTRY) + self.header->e_entry;

	for (ElfW(Shdr) *code = self.sections; !self.offset; code++)
		if (code->sh_flags & SHF_EXECINSTR && address - code->sh_addr < code->sh_size)
			self.offset = address - code->sh_addr + code->sh_offset;
	return self;
}

static void store(const struct program *self, const void *part, size_t len)
{
	CHECK_EQ(pwrite(self->fd, part, len, (const char *)part - self->bytes.data), len);
}

static bool names_its_function(const struct program *self)
{
	struct elf_symbols symbols = { 0 };

	CHECK_OK(elf_symbols_read(self->fd, &(struct debug_search){ "." }, &symbols));

	const char *name = elf_symbols_find(&symbols, self->offset + 1);
	bool is_right = name && !strcmp(name, "remove_one");

	elf_symbols_release(&symbols);
	return is_right;
}

TEST(perf_symbols_of_a_stripped_file_are_found_by_its_build_id)
{
	enter_pmus();

	struct program self = copy_program();
	const uint32_t note[] = { sizeof("GNU"), 20, NT_GNU_BUILD_ID };
	const uint8_t *id = memmem(self.bytes.data, self.bytes.len, note, sizeof(note));
	auto_buf struct buf path = { 0 };

	CHECK(id && names_its_function(&self));
	self.table->sh_type = SHT_NULL;
	store(&self, self.table, sizeof(*self.table));
	CHECK(!names_its_function(&self));
	id += sizeof(note) + sizeof("GNU");
	buf_printf(&path, ".build-id/%02x/", id[0]);
	CHECK(!mkdir(".build-id", 0700) && !mkdir(buf_string(&path), 0700));
	for (size_t i = 1; i < note[1]; i++)
		buf_printf(&path, "%02x", id[i]);
	buf_puts(&path, ".debug");
	CHECK(!symlink("/proc/self/exe", buf_string(&path)) && names_its_function(&self));
	buf_release(&self.bytes);
	remove_pmus();
}

TEST(perf_symbols_of_a_damaged_or_vast_file_are_left_out)
{
	enter_pmus();

	struct program self = copy_program();
	ElfW(Shdr) *names = &self.sections[self.table->sh_link];

	/* Were they read, their first parts would still give the name. */
	CHECK(!ftruncate(self.fd, INT64_C(1) << 30));
	for (int round = 0; round < 100; round++) {
		ElfW(Shdr) *section = round % 2 ? names : self.table, was = *section;

		if (round < 2)
			section->sh_size = sizeof(ElfW(Sym)) << 25;
		else
			unit_mutate(section, sizeof(*section));
		store(&self, section, sizeof(*section));
		CHECK(!names_its_function(&self) || round >= 2);
		*section = was;
		store(&self, section, sizeof(*section));
		if (round == 1)
			CHECK(!ftruncate(self.fd, self.bytes.len));
	}
	CHECK(names_its_function(&self));
	self.sections->sh_size = self.header->e_shnum;
	self.header->e_shnum = 0;
	store(&self, self.sections, sizeof(*self.sections));
	store(&self, self.header, sizeof(*self.header));
	CHECK(!names_its_function(&self));
	buf_release(&self.bytes);
	remove_pmus();
}
