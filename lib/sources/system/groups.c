// SPDX-License-Identifier: MIT
/*
 * The layouts of these files are in the kernel's filesystems/proc.rst and admin-guide/iostats.rst.
 */
#include "sources/system/groups.h"

#include <ctype.h>

#include "base/lines.h"
#include "base/words.h"

#define SECTOR_SIZE 512
#define MOST_COLUMNS 16

/* One number of a line. */
struct counter_column {
	size_t place;
	const char *name;
	const char *unit;
	int64_t factor;
};

struct counter_row {
	uint64_t numbers[MOST_COLUMNS];
	size_t count;
};

/* strtoull() would be most of the cost of a reading. */
static struct counter_row read_row(const char *text)
{
	struct counter_row row = { .count = 0 };

	while (row.count < MOST_COLUMNS) {
		uint64_t number = 0;

		while (*text == ' ' || *text == '\t')
			text++;
		if (!isdigit((unsigned char)*text))
			break;
		for (; isdigit((unsigned char)*text); text++)
			number = number * 10 + (*text - '0');
		row.numbers[row.count++] = number;
	}
	return row;
}

static struct error *take_columns(const struct counter_row *row,
				  const struct counter_column *columns, const char *group,
				  const char *middle, struct readings *readings)
{
	for (const struct counter_column *column = columns; column->name; column++)
		if (column->place < row->count)
			TRY(readings->take(readings, group, middle, column->name,
					   (int64_t)(row->numbers[column->place] * column->factor),
					   column->unit));
	return NULL;
}

/* A line that starts with a key and holds one number. */
struct keyed {
	const char *key;
	struct counter_column column;
};

static struct error *take_keyed(const char *line, const struct keyed *keys, const char *group,
				struct readings *readings)
{
	for (; keys->key; keys++) {
		if (*line != *keys->key || !has_prefix(line, keys->key))
			continue;

		struct counter_row row = read_row(line + strlen(keys->key));

		return take_columns(&row, (const struct counter_column[]){ keys->column, { 0 } },
				    group, NULL, readings);
	}
	return NULL;
}

static struct error *parse_memory(struct buf *text, const char *label, struct readings *readings)
{
	static const struct keyed keys[] = {
		{ "MemFree:", { 0, "free", "bytes", KiB } },
		{ "MemAvailable:", { 0, "available", "bytes", KiB } },
		{ "Buffers:", { 0, "buffers", "bytes", KiB } },
		{ "Cached:", { 0, "cached", "bytes", KiB } },
		{ "SwapFree:", { 0, "swap_free", "bytes", KiB } },
		{ "Dirty:", { 0, "dirty", "bytes", KiB } },
		{ "AnonPages:", { 0, "anon", "bytes", KiB } },
		{ "Slab:", { 0, "slab", "bytes", KiB } },
		{ 0 },
	};
	struct lines lines = lines_of(text);

	(void)label;
	for (const char *line; (line = lines_next(&lines));)
		TRY(take_keyed(line, keys, "mem", readings));
	return NULL;
}

static struct error *parse_cpu(struct buf *text, const char *label, struct readings *readings)
{
	static const struct keyed keys[] = {
		{ "ctxt ", { 0, "switches", "count", 1 } },
		{ "processes ", { 0, "forks", "count", 1 } },
		{ "procs_running ", { 0, "running", "tasks", 1 } },
		{ "procs_blocked ", { 0, "blocked", "tasks", 1 } },
		{ 0 },
	};
	const int64_t tick = 1000 / sysconf(_SC_CLK_TCK);
	const struct counter_column times[] = {
		{ 0, "user", "ms", tick },
		{ 1, "nice", "ms", tick },
		{ 2, "system", "ms", tick },
		{ 3, "idle", "ms", tick },
		{ 4, "iowait", "ms", tick },
		{ 5, "irq", "ms", tick },
		{ 6, "softirq", "ms", tick },
		{ 7, "steal", "ms", tick },
		{ 0 },
	};
	struct lines lines = lines_of(text);

	(void)label;
	for (const char *line; (line = lines_next(&lines));) {
		if (!has_prefix(line, "cpu ")) {
			TRY(take_keyed(line, keys, "cpu", readings));
			continue;
		}

		struct counter_row row = read_row(line + strlen("cpu "));

		TRY(take_columns(&row, times, "cpu", NULL, readings));
	}
	return NULL;
}

static struct error *parse_network(struct buf *text, const char *label, struct readings *readings)
{
	static const struct counter_column columns[] = {
		{ 0, "rx_bytes", "bytes", 1 },
		{ 1, "rx_packets", "packets", 1 },
		{ 3, "rx_dropped", "packets", 1 },
		{ 8, "tx_bytes", "bytes", 1 },
		{ 9, "tx_packets", "packets", 1 },
		{ 11, "tx_dropped", "packets", 1 },
		{ 0 },
	};
	struct lines lines = lines_of(text);

	(void)label;
	for (char *line; (line = lines_next(&lines));) {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;

		struct counter_row row = read_row(colon + 1);

		*colon = '\0';
		TRY(take_columns(&row, columns, "net", line + strspn(line, " "), readings));
	}
	return NULL;
}

static struct error *parse_disk(struct buf *text, const char *label, struct readings *readings)
{
	static const struct counter_column columns[] = {
		{ 0, "reads", "count", 1 },
		{ 2, "read_bytes", "bytes", SECTOR_SIZE },
		{ 4, "writes", "count", 1 },
		{ 6, "write_bytes", "bytes", SECTOR_SIZE },
		{ 8, "in_flight", "requests", 1 },
		{ 9, "busy", "ms", 1 },
		{ 0 },
	};
	struct counter_row row = read_row(buf_string(text));

	return take_columns(&row, columns, "disk", label, readings);
}

static bool disk_is_used(const char *text)
{
	struct counter_row row = read_row(text);

	return row.count > 4 && (row.numbers[0] || row.numbers[4]);
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=1234" */
static struct error *parse_pressure(struct buf *text, const char *label, struct readings *readings)
{
	struct lines lines = lines_of(text);

	for (char *line; (line = lines_next(&lines));) {
		const char *total = strstr(line, " total=");
		int64_t value;

		if (!total || !text_is_number(total + strlen(" total="), &value))
			continue;
		line[strcspn(line, " ")] = '\0';
		TRY(readings->take(readings, "psi", label, line, value, "us"));
	}
	return NULL;
}

static struct error *parse_frequency(struct buf *text, const char *label, struct readings *readings)
{
	int64_t value;

	return text_is_number(buf_string(text), &value)
		       ? readings->take(readings, "freq", NULL, label, value, "kHz")
		       : NULL;
}

static struct error *parse_temperature(struct buf *text, const char *label,
				       struct readings *readings)
{
	int64_t value;

	return text_is_number(buf_string(text), &value)
		       ? readings->take(readings, "thermal", NULL, label, value, "mC")
		       : NULL;
}

const struct counter_group counter_groups[COUNTER_GROUP_COUNT] = {
	{ "mem", "/proc/meminfo", parse_memory, "/proc is not mounted" },
	{ "cpu", "/proc/stat", parse_cpu, "/proc is not mounted" },
	{ "net", "/proc/net/dev", parse_network, "the kernel has no networking" },
	/* /proc/diskstats would print each unused loop device too, at a cost. */
	{ "disk", "/sys/class/block/*/stat", parse_disk, NULL, disk_is_used },
	{ "freq", "/sys/devices/system/cpu/*/cpufreq/scaling_cur_freq", parse_frequency,
	  "no cpufreq driver is loaded, as in most virtual machines" },
	{ "thermal", "/sys/class/thermal/thermal_*/temp", parse_temperature,
	  "the kernel knows of no thermal zone" },
	{ "psi", "/proc/pressure/*", parse_pressure,
	  "that needs Linux 4.20 and CONFIG_PSI, and perhaps psi=1" },
	[GROUP_OF_PROCESSES] = { "proc", NULL, process_parse_stat },
};
