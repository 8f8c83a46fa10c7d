// SPDX-License-Identifier: MIT
/*
 * The tables. An input is a trace.dat, and then a byte of choices. All the tables are read in one
 * pass, and then each alone, with and without conditions; every way must give the same rows.
 */
#include <math.h>

#include "analysis/tables/table-scan.h"
#include "base/utf8.h"
#include "fuzz.h"

#define BATCH_ROWS 7
/* Each takes two more passes. */
#define MOST_TABLES_ALONE 12

enum choice {
	TWO_FILES = 1 << 0,
	ALIGN = 1 << 1,
	WINDOW = 1 << 2,
	FROM_TIME = 1 << 3,
	ONE_CPU = 1 << 4,
	ONE_PID = 1 << 5,
	ONE_KIND = 1 << 6,
};

/* Sums of the hashes of one table's rows, which come in no fixed order. */
struct digest {
	uint64_t all, chosen;
};

struct reading {
	const struct table_conditions *conditions; /* that make a row a chosen one */
	struct digest *digests;			   /* by table */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 32 ^ value) * GOLDEN_RATIO + 1;
}

static uint64_t mix_value(uint64_t hash, const struct column *column, const struct vector *vector,
			  uint32_t index)
{
	size_t len, size;
	uint32_t c;

	if (column->type == COLUMN_REAL)
		REQUIRE(isfinite(vector_real(vector, index)));
	if (column->type != COLUMN_TEXT)
		return mix(hash, vector_integer(vector, column->type, index));
	for (const char *text = vector_text(vector, index, &len); len; text += size, len -= size) {
		size = utf8_decode(text, len, &c);
		REQUIRE(size && c);
		hash = mix(hash, c);
	}
	return mix(hash, 0);
}

static uint64_t mix_cell(uint64_t hash, const struct column *column, const struct vector *vector,
			 uint32_t row)
{
	if (vector_is_null(vector, row))
		return mix(hash, UINT64_MAX);
	if (!column->is_list)
		return mix_value(hash, column, vector, row);
	for (uint32_t i = vector_list_start(vector, row); i < vector_list_start(vector, row + 1);
	     i++)
		hash = mix_value(hash, column, vector, i);
	return mix(hash, 0);
}

static const char *kind_for(const struct table *table)
{
	return strcmp(table->name, "slice") ? "runnable" : "syscall";
}

static bool meets(const struct table_conditions *conditions, const struct table *table,
		  const struct column *column, const struct vector *vector, uint32_t row)
{
	size_t len;

	if (!column->condition)
		return true;
	if (column->condition == CONDITION_KIND) {
		const char *kind = vector_text(vector, row, &len);

		return !conditions->kind ||
		       (len == strlen(kind_for(table)) && !memcmp(kind, kind_for(table), len));
	}

	int64_t value =
		vector_is_null(vector, row) ? -1 : vector_integer(vector, column->type, row);

	if (column->condition == CONDITION_TS)
		return !conditions->ts.from || value >= (int64_t)conditions->ts.from;
	if (column->condition == CONDITION_CPU)
		return !conditions->cpus || value == 1;
	return !conditions->pids || value == 2;
}

static struct error *add_rows(void *context, void *state, const struct table_rows *rows)
{
	const struct reading *reading = context;
	const struct table *table = rows->table;
	struct digest *digest = &reading->digests[table->index];
	auto_free struct vector *vectors = calloc(table->column_count, sizeof(*vectors));
	struct error *err = table_rows_to_vectors(rows, NULL, vectors);

	(void)state;
	for (uint32_t row = 0; !err && row < rows->count; row++) {
		uint64_t hash = 0;
		bool is_chosen = true;

		for (uint32_t i = 0; i < table->column_count; i++) {
			REQUIRE(vectors[i].count == rows->count);
			hash = mix_cell(hash, &table->columns[i], &vectors[i], row);
			is_chosen &= meets(reading->conditions, table, &table->columns[i],
					   &vectors[i], row);
		}
		digest->all += hash;
		digest->chosen += is_chosen ? hash : 0;
	}
	for (uint32_t i = 0; i < table->column_count; i++)
		vector_release(&vectors[i]);
	return err;
}

static struct error *digest_rows(struct tables *tables, const struct table_request *request,
				 const struct reading *reading)
{
	static const struct table_consumer consumer = { .write = add_rows };
	struct table_losses losses = { 0 };

	TRY(tables_scan(tables, request, &consumer, (void *)reading, &losses));
	return tables_check_whole(tables, &losses, NULL);
}

/* Those of @conditions for which @table has a column. */
static struct table_conditions conditions_for(const struct table *table,
					      const struct table_conditions *conditions)
{
	struct table_conditions own = { ALL_TIME };

	for (uint32_t i = 0; i < table->column_count; i++) {
		enum column_condition condition = table->columns[i].condition;

		if (condition == CONDITION_TS)
			own.ts = conditions->ts;
		else if (condition == CONDITION_CPU)
			own.cpus = conditions->cpus;
		else if (condition == CONDITION_PID)
			own.pids = conditions->pids;
		else if (condition == CONDITION_KIND && conditions->kind)
			own.kind = kind_for(table);
	}
	return own;
}

static struct error *compare(struct tables *tables, const struct table_conditions *conditions)
{
	size_t count, left = MOST_TABLES_ALONE;
	struct table *const *list = tables_list(tables, &count);
	auto_free struct digest *digests = calloc(3 * count, sizeof(*digests));
	struct digest *alone = digests + count, *narrowed = alone + count;
	struct table_request request = whole_table(NULL, BATCH_ROWS, NULL);

	TRY(digest_rows(tables, &request, &(struct reading){ conditions, digests }));
	for (size_t i = 0; i < count && left; i++) {
		if (!digests[i].all)
			continue;
		left--;
		request = whole_table(list[i], BATCH_ROWS, NULL);
		TRY(digest_rows(tables, &request, &(struct reading){ conditions, alone }));
		request.conditions = conditions_for(list[i], conditions);
		TRY(digest_rows(tables, &request, &(struct reading){ conditions, narrowed }));
		if (alone[i].all != digests[i].all || narrowed[i].chosen != digests[i].chosen)
			fprintf(stderr, "the table %s differs\n", list[i]->name);
		REQUIRE(alone[i].all == digests[i].all);
		REQUIRE(narrowed[i].chosen == digests[i].chosen);
	}
	return NULL;
}

static struct error *run(struct trace_list *traces, int fd, unsigned int choices)
{
	__attribute__((cleanup(map_release))) struct map pids = { 0 };
	struct cpu_set cpus = { 0 };
	struct table_conditions conditions = { { choices & FROM_TIME ? 30000 : 0, UINT64_MAX },
					       choices & ONE_CPU ? &cpus : NULL,
					       choices & ONE_PID ? &pids : NULL,
					       choices & ONE_KIND ? "" : NULL };
	struct tables_options options = { ALL_TIME, choices & ALIGN };
	scoped(tables) struct tables *tables = NULL;
	char path[sizeof("/proc/self/fd/2147483647")];

	cpu_set_add(&cpus, 1);
	TRY(map_put(&pids, 2, &pids));
	if (choices & WINDOW)
		options.window = (struct time_window){ 20000, 60000 };
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (int left = choices & TWO_FILES ? 2 : 1; left; left--)
		TRY(trace_list_open(traces, path, &(struct correction_options){ 0 }, NULL));
	TRY(tables_create(traces->items, traces->count, &options, &tables));
	return compare(tables, &conditions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	auto_close int input = memfd_of(data, size - 1);
	struct trace_list traces = { 0 };

	succeeds(run(&traces, input, data[size - 1]));
	trace_list_close(&traces);
	return 0;
}
