// SPDX-License-Identifier: MIT
#include "analysis/names.h"

#define OTHER_KEY UINT64_MAX

struct error *interned_names_add_text(struct interned_names *table, uint64_t key, const char *text,
				      struct interned_name **out)
{
	bool is_full = table->by_key.count >= MAX_TABLE_NAMES;

	if (is_full && (*out = map_get(&table->by_key, OTHER_KEY)))
		return NULL;
	if (is_full)
		text = OTHER_NAME;

	size_t len = strlen(text);
	const char *copy = arena_string(&table->arena, text, len);

	*out = arena_alloc(&table->arena, sizeof(**out));
	if (!copy || !*out)
		return error_nomem();
	**out = (struct interned_name){ table->by_key.count, copy, len };
	return map_put(&table->by_key, is_full ? OTHER_KEY : key, *out);
}

struct error *interned_names_add(struct interned_names *table, uint64_t key, name_maker *make,
				 const struct scan_event *event, struct interned_name **out)
{
	auto_buf struct buf text = { 0 };

	if (table->by_key.count < MAX_TABLE_NAMES)
		make(event, &text);

	const char *whole = buf_string(&text);

	TRY(buf_check(&text));
	return interned_names_add_text(table, key, whole, out);
}

void interned_names_release(struct interned_names *table)
{
	map_release(&table->by_key);
	arena_release(&table->arena);
}
