// SPDX-License-Identifier: MIT
/* The parsers of a file's formats, symbols, strings, task names and pages. */
#include "event/catalog.h"
#include "event/tasks.h"
#include "unit.h"

static const struct trace_abi abi = { .long_size = 8 };

static const char format_text[] =
	"name: sample\nID: 7\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:4;\tsigned:0;\n"
	"\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
	"\tfield:__rel_loc u32[] ids;\toffset:16;\tsize:4;\tsigned:0;\n"
	"\tfield:struct pair pairs[2];\toffset:20;\tsize:4;\n"
	"\tfield:const char *name;\toffset:24;\tsize:8;\tsigned:0;\n"
	"\tfield:char rest;\toffset:32;\tsize:0;\tsigned:0;\n\n"
	"print fmt: \"a\nb\", REC->name\n";

static const char kallsyms[] = "0000000000000000 T hidden\n"
			       "0000000000000010 A per_cpu_offset\n"
			       "0000000000001000 T first\n"
			       "0000000000001008 t $x\n"
			       "0000000000005000 T last\n"
			       "not a symbol\n"
			       "0000000000002000 t in_module\t[fuse]";

static const char printk_formats[] = "0x20 : \"b=%d\\n\"\n0x10 : old\nnoise\n";
static const char cmdlines[] = "7 two words\n8 \nrest of a name\n9 x";

TEST(format_fields_are_classified)
{
	struct arena arena = { 0 };
	struct event_format format;

	CHECK_OK(event_format_parse(&arena, abi, "s", format_text, strlen(format_text), &format));
	CHECK_TEXT(format.name, "sample");
	CHECK_TEXT(format.print_fmt, "\"a\nb\", REC->name");
	CHECK(format.id == 7 && format.common_count == 2 && format.field_count == 8);

	const struct event_field *f = format.fields + 2;

	CHECK(f[0].kind == FIELD_ARRAY && f[0].is_text && f[0].element_size == 1);
	CHECK(f[1].kind == FIELD_DATA_LOC && f[1].is_text && !strcmp(f[1].name, "path"));
	CHECK(f[2].kind == FIELD_REL_LOC && !f[2].is_text && f[2].element_size == 4);
	CHECK(f[3].kind == FIELD_ARRAY && f[3].element_size == 2);
	CHECK(f[4].kind == FIELD_SCALAR && f[4].is_pointer && !strcmp(f[4].type, "const char *"));
	CHECK(f[5].kind == FIELD_ARRAY && f[5].is_text);
	CHECK_FAILS(event_format_parse(&arena, abi, "s", "name: x\n", 8, &format), "x: it has no");
	arena_release(&arena);
}

TEST(mutated_formats_keep_fields_inside_the_event)
{
	size_t parsed = 0;

	for (int round = 0; round < 10000; round++) {
		char text[sizeof(format_text)];
		struct record record = { .size = unit_random_below(48) };
		auto_free uint8_t *data = malloc(record.size + 1);
		struct arena arena = { 0 };
		struct event_format format;

		CHECK(data);
		for (size_t i = 0; i < record.size; i++)
			data[i] = unit_random_below(3) ? 0 : unit_random();
		record.data = data;
		unit_mutate(memcpy(text, format_text, sizeof(text)), sizeof(text));

		auto_error struct error *err =
			event_format_parse(&arena, abi, "s", text, sizeof(text), &format);

		parsed += !err;
		for (size_t i = 0; !err && i < format.field_count; i++) {
			struct field_bytes bytes = field_bytes(&format.fields[i], &record, false);

			CHECK(bytes.data >= data && bytes.data + bytes.len <= data + record.size);
			CHECK(field_is_within(&format.fields[i], &record) ||
			      !field_value(&format.fields[i], &record, true));
		}
		arena_release(&arena);
	}
	CHECK(parsed > 1000);
}

TEST(symbols_and_strings_by_address)
{
	scoped(catalog) struct catalog *catalog = NULL;
	const struct kernel_strings *strings;
	const struct symbols *symbols;

	CHECK_OK(catalog_create(abi, kallsyms, printk_formats, &catalog));
	CHECK_OK(catalog_symbols(catalog, &symbols));
	CHECK_OK(catalog_strings(catalog, &strings));
	/* The second round is answered from the cache. */
	for (int round = 0; round < 2; round++) {
		CHECK(!symbols_find(symbols, 0) && !symbols_find(symbols, 0xfff));
		CHECK_TEXT(symbols_find(symbols, 0x1000)->name, "first");
		CHECK_TEXT(symbols_find(symbols, 0x1fff)->name, "first");
		CHECK_TEXT(symbols_find(symbols, 0x2000)->module, "fuse");
		CHECK_TEXT(symbols_find(symbols, 0x5000)->name, "last");
		CHECK(!symbols_find(symbols, 0x5001));
	}
	CHECK_TEXT(kernel_strings_find(strings, 0x20)->text, "b=%d\\n");
	CHECK_TEXT(kernel_strings_find(strings, 0x10)->text, "old");
	CHECK(!kernel_strings_find(strings, 0x11));
}

static void random_lines(struct buf *text)
{
	static const char *const words[] = { "1 ",
					     "2 ",
					     "3",
					     "0 ",
					     " ",
					     "-1 ",
					     "name",
					     "\n",
					     "\n",
					     "2147483648 ",
					     "99999999999999999999999 " };

	for (int i = 0; i < 200; i++)
		buf_puts(text, words[unit_random_below(ARRAY_SIZE(words))]);
}

TEST(any_list_of_earlier_tasks_leads_back_to_the_last_ones)
{
	for (int round = 0; round < 300; round++) {
		__attribute__((cleanup(tasks_release))) struct tasks tasks = { 0 };
		auto_buf struct buf processes = { 0 };
		auto_buf struct buf earlier = { 0 };
		uint64_t ts = 0;

		random_lines(&processes);
		random_lines(&earlier);
		CHECK_OK(tasks_set(&tasks, 1, "last", 4));
		CHECK_OK(tasks_parse_processes(&tasks, &processes));
		CHECK_OK(tasks_parse_earlier(&tasks, &earlier));

		int32_t tgid = tasks_process(&tasks, 2);

		CHECK_OK(tasks_rewind(&tasks));
		for (const struct pid_reuse *reuse; (reuse = tasks_next_reuse(&tasks));
		     ts = reuse->ts) {
			CHECK(reuse->pid > 0 && reuse->ts >= ts);
			CHECK_OK(tasks_pass_reuse(&tasks));
		}
		CHECK_TEXT(tasks_name(&tasks, 1)->text, "last");
		CHECK(!tasks_know(&tasks, 2));
		CHECK_EQ(tasks_process(&tasks, 2), tgid);
	}
}

TEST(task_names_survive_odd_lines)
{
	auto_buf struct buf text = { 0 };
	struct tasks tasks = { 0 };

	buf_puts(&text, cmdlines);
	CHECK_OK(tasks_parse(&tasks, &text));
	CHECK_TEXT(tasks_name(&tasks, 7)->text, "two words");
	CHECK_TEXT(tasks_name(&tasks, 8)->text, "<...>");
	CHECK_TEXT(tasks_name(&tasks, 9)->text, "x");
	CHECK_TEXT(tasks_name(&tasks, 0)->text, "<idle>");
	tasks_release(&tasks);
}

static const char *mutated(struct buf *buf, const char *text)
{
	buf->len = 0;
	buf_puts(buf, text);
	unit_mutate(buf->data, buf->len);
	return buf_string(buf);
}

TEST(mutated_tables_stay_ordered)
{
	auto_buf struct buf a = { 0 }, b = { 0 };

	for (int round = 0; round < 3000; round++) {
		scoped(catalog) struct catalog *catalog = NULL;
		const struct symbols *symbols;
		struct tasks tasks = { 0 };
		size_t count;

		CHECK_OK(catalog_create(abi, mutated(&a, kallsyms), mutated(&b, printk_formats),
					&catalog));
		CHECK_OK(catalog_symbols(catalog, &symbols));

		const struct symbol *list = symbols_list(symbols, &count);

		for (size_t i = 1; i < count; i++) {
			CHECK(list[i - 1].address <= list[i].address);
			CHECK(!list[i].address ||
			      symbols_find(symbols, list[i].address)->address == list[i].address);
		}
		mutated(&a, cmdlines);
		CHECK_OK(tasks_parse(&tasks, &a));
		CHECK_EQ(strlen(tasks_name(&tasks, 7)->text), tasks_name(&tasks, 7)->len);
		tasks_release(&tasks);
	}
}

TEST(random_pages_give_only_their_own_bytes)
{
	enum {
		SIZE = 128
	};
	auto_free uint8_t *page = malloc(SIZE);
	size_t events = 0;

	CHECK(page);
	for (int round = 0; round < 50000; round++) {
		struct trace_abi any = { unit_random_below(2), unit_random_below(2) ? 4 : 8 };
		uint32_t commit = unit_random_below(SIZE) | unit_random() << 30;
		struct record record;

		for (size_t i = 0; i < SIZE; i++)
			page[i] = unit_random_below(2) ? unit_random_below(32) : 0;
		if (any.long_size == 4)
			store_u32(page + 8, commit, any.swap);
		else
			store_u64(page + 8, commit, any.swap);
		for (struct page_cursor c = page_open(page, SIZE, any); page_next(&c, &record);
		     events++)
			CHECK(record.data > page && record.data + record.size <= page + SIZE);
	}
	CHECK(events > 10000);
}
