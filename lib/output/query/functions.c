// SPDX-License-Identifier: MIT
/* The functions that SQL gains: percentiles, a histogram and the names of addresses. */
#include <math.h>

#include "base/strf.h"
#include "output/query/cells.h"
#include "output/query/database.h"
#include "output/query/histogram.h"

static void fail_if(sqlite3_context *context, struct error *err)
{
	if (err)
		sqlite3_result_error_code(context, database_fail(sqlite3_user_data(context), err));
}

static struct error *get_number(sqlite3_value *value, const char *what, long double *out)
{
	int type = sqlite3_value_numeric_type(value);

	*out = type == SQLITE_INTEGER ? (long double)sqlite3_value_int64(value)
				      : sqlite3_value_double(value);
	if ((type == SQLITE_INTEGER || type == SQLITE_FLOAT) && isfinite(*out))
		return NULL;
	return error_new(ERR_USAGE, "%s must be a number, not '%.40s'", what,
			 (const char *)sqlite3_value_text(value) ?: "NULL");
}

/* Exact, so it sorts every value. */
struct percentile {
	struct sorter *values; /* each as the nearest double, and an integer's distance from that */
	struct buf record;
	uint64_t count;
	double rank, scale; /* such as 99 of 100 */
	bool has_reals;
};

static struct error *add_to_percentile(sqlite3_context *context, sqlite3_value *value,
				       sqlite3_value *rank_value, double scale)
{
	struct percentile *self = sqlite3_aggregate_context(context, sizeof(*self));
	struct database *database = sqlite3_user_data(context);
	long double number, rank = scale / 2;

	if (!self)
		return error_nomem();
	if (rank_value)
		TRY(get_number(rank_value, "a percentile's rank", &rank));
	if (rank < 0 || rank > scale || (self->count && rank != self->rank))
		return error_new(
			ERR_USAGE,
			"this percentile's rank must be from 0 to %g, and the same in every row",
			scale);
	if (sqlite3_value_type(value) == SQLITE_NULL)
		return NULL;
	TRY(get_number(value, "each value of a percentile", &number));
	if (!self->values)
		TRY(sorter_create(&database->budget, false, &self->values));
	self->rank = (double)rank;
	self->scale = scale;
	self->count++;
	self->has_reals |= sqlite3_value_type(value) == SQLITE_FLOAT;
	self->record.len = 0;
	cell_encode(number_cell(real_to_ordinal((double)number)), false, &self->record);
	cell_encode(number_cell((int64_t)(number - (double)number)), false, &self->record);
	return sorter_add(self->values, &self->record, self->record.len);
}

static void step_percent(sqlite3_context *context, int count, sqlite3_value **values)
{
	fail_if(context, add_to_percentile(context, values[0], count > 1 ? values[1] : NULL, 100));
}

static void step_fraction(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	fail_if(context, add_to_percentile(context, values[0], values[1], 1));
}

/* The value at @place, which counts from 0 and may lie between two values. */
static struct error *find_value(struct percentile *self, long double place, long double *out)
{
	__attribute__((cleanup(sorted_reader_release))) struct sorted_reader reader = { 0 };
	uint64_t below = (uint64_t)place, above = (uint64_t)ceill(place);
	const struct sorted_record *record;

	TRY(sorter_finish(self->values, false));
	TRY(sorted_reader_seek(&reader, self->values, NULL));
	for (uint64_t i = 0; i <= above; i++) {
		TRY(sorted_reader_next(&reader, &record));
		if (!record || i < below)
			continue;

		const char *at = record->key;
		long double value = ordinal_to_real(cell_decode(&at).number);

		value += cell_decode(&at).number;
		*out = i == below ? value : *out + (value - *out) * (place - below);
	}
	return NULL;
}

static void finish_percentile(sqlite3_context *context, bool interpolates)
{
	struct percentile *self = sqlite3_aggregate_context(context, 0);
	struct database *database = sqlite3_user_data(context);

	if (self && self->count && !database->failure) {
		double count = (double)self->count;
		/* As doubles, 0.07 times 100 is just over 7. */
		double place = interpolates ? self->rank * (count - 1) / self->scale
					    : fmax(ceil(self->rank * count * (1 - 1e-15)) - 1, 0);
		long double value = 0;
		struct error *err = find_value(self, place, &value);

		if (interpolates || self->has_reals)
			sqlite3_result_double(context, (double)value);
		else
			sqlite3_result_int64(context, (int64_t)value);
		fail_if(context, err);
	}
	if (self) {
		sorter_free(self->values);
		buf_release(&self->record);
	}
}

static void finish_continuous(sqlite3_context *context)
{
	finish_percentile(context, true);
}

static void finish_discrete(sqlite3_context *context)
{
	finish_percentile(context, false);
}

static struct error *add_to_histogram(struct histogram *self, int count, sqlite3_value **values)
{
	long double number, width = 0;

	if (!self)
		return error_nomem();
	if (count > 1)
		TRY(get_number(values[1], "the width of a histogram's buckets", &width));
	if (count > 1 && (width <= 0 || (self->width && (double)width != self->width)))
		return error_new(
			ERR_USAGE,
			"the width of a histogram's buckets must be over 0, and the same in every row");
	self->width = (double)width;
	if (sqlite3_value_type(values[0]) == SQLITE_NULL)
		return NULL;
	TRY(get_number(values[0], "each value of a histogram", &number));
	return histogram_add(self, number);
}

static void step_histogram(sqlite3_context *context, int count, sqlite3_value **values)
{
	fail_if(context,
		add_to_histogram(sqlite3_aggregate_context(context, sizeof(struct histogram)),
				 count, values));
}

static void finish_histogram(sqlite3_context *context)
{
	struct histogram *self = sqlite3_aggregate_context(context, 0);
	auto_buf struct buf json = { 0 };

	if (!self)
		return;
	if (self->buckets.count) {
		histogram_put_json(self, &json);
		sqlite3_result_text(context, buf_string(&json), -1, SQLITE_TRANSIENT);
		fail_if(context, buf_check(&json));
	}
	histogram_release(self);
}

/* *@name stays NULL if there is none. A NULL @path stands for every file. */
static struct error *find_symbol(const struct query_request *request, uint64_t address,
				 const char *path, const char **name)
{
	const struct trace *named_by = NULL;
	bool knows_path = !path;

	for (size_t i = 0; i < request->trace_count; i++) {
		const struct trace *trace = request->traces[i];
		const struct symbols *symbols;

		if (path && strcmp(path, trace->file->path))
			continue;
		knows_path = true;
		TRY(catalog_symbols(trace->catalog, &symbols));

		const struct symbol *symbol = symbols_find(symbols, address);

		if (!symbol)
			continue;
		if (named_by && strcmp(*name, symbol->name))
			return error_new(ERR_USAGE, "0x%llx is both %s and %s, in different %s",
					 (unsigned long long)address, *name, symbol->name,
					 strcmp(named_by->file->path, trace->file->path)
						 ? "files; use symbol(ADDRESS, file)"
						 : "boots of one file");
		named_by = trace;
		*name = symbol->name;
	}
	return knows_path ? NULL : error_new(ERR_USAGE, "symbol(): '%s' is not being read", path);
}

static void symbol_function(sqlite3_context *context, int count, sqlite3_value **values)
{
	const struct database *database = sqlite3_user_data(context);
	const char *path = count > 1 ? (const char *)sqlite3_value_text(values[1]) : NULL;
	const char *name = NULL;

	if (sqlite3_value_type(values[0]) != SQLITE_INTEGER) {
		sqlite3_result_value(context, values[0]);
		return;
	}

	sqlite3_uint64 address = sqlite3_value_int64(values[0]);
	struct error *err = find_symbol(database->request, address, path, &name);

	sqlite3_result_text(context, name ?: strf("0x%llx", address).text, -1, SQLITE_TRANSIENT);
	fail_if(context, err);
}

int add_functions(struct database *database)
{
	static const struct {
		const char *name;
		int argument_count;
		void (*step)(sqlite3_context *, int, sqlite3_value **);
		void (*finish)(sqlite3_context *); /* of an aggregate */
	} functions[] = {
		{ "median", 1, step_percent, finish_continuous },
		{ "percentile", 2, step_percent, finish_continuous },
		{ "percentile_cont", 2, step_fraction, finish_continuous },
		{ "percentile_disc", 2, step_fraction, finish_discrete },
		{ "histogram", 1, step_histogram, finish_histogram },
		{ "histogram", 2, step_histogram, finish_histogram },
		{ "symbol", 1, symbol_function },
		{ "symbol", 2, symbol_function },
	};
	int code = SQLITE_OK;

	for (typeof(*functions) *at = functions; !code && at < functions + ARRAY_SIZE(functions);
	     at++)
		code = sqlite3_create_function(
			database->db, at->name, at->argument_count,
			SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, database,
			at->finish ? NULL : at->step, at->finish ? at->step : NULL, at->finish);
	return code;
}
