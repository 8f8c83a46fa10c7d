// SPDX-License-Identifier: MIT
#include "output/export/row-types.h"

static const char loss_format[] = "name: lost\nID: 0\nfield:u64 count; offset:0; size:8;\n";

struct error *snippet_make(struct arena *arena, struct buf *text, struct snippet *out)
{
	TRY(buf_check(text));

	char *copy = arena_alloc(arena, MAX(text->len + 1, SNIPPET_PADDED));

	if (!copy)
		return error_nomem();
	*out = (struct snippet){ memcpy(copy, buf_string(text), text->len), text->len };
	text->len = 0;
	return NULL;
}

static struct error *make_type(struct row_types *types, const struct event_format *format,
			       struct row_type **out)
{
	struct row_type *type = arena_alloc(&types->arena, sizeof(*type));

	if (!type)
		return error_nomem();
	type->format = format;
	TRY(typed_fields_create(types->trace->catalog, format, &type->fields));
	*out = type;
	return NULL;
}

struct error *row_types_init(struct row_types *types, struct trace *trace)
{
	struct trace_abi abi = catalog_abi(trace->catalog);
	const struct event_format *unknown;

	*types = (struct row_types){ trace };
	TRY(unknown_event_format(&types->arena, abi, &unknown));
	TRY(make_type(types, unknown, &types->unknown));

	struct event_format *loss = arena_alloc(&types->arena, sizeof(*loss));

	if (!loss)
		return error_nomem();
	TRY(event_format_parse(&types->arena, abi, "flyrec", loss_format, strlen(loss_format),
			       loss));
	TRY(make_type(types, loss, &types->loss));
	types->loss->is_loss = true;
	return NULL;
}

void row_types_release(struct row_types *types)
{
	array_for_each(type, &types->by_event.values)
		if (*type && *type != types->unknown)
			typed_fields_free(((struct row_type *)*type)->fields);
	if (types->unknown)
		typed_fields_free(types->unknown->fields);
	if (types->loss)
		typed_fields_free(types->loss->fields);
	index_map_release(&types->by_event);
	arena_release(&types->arena);
}

struct error *row_types_make(struct row_types *types, const struct event_type *event,
			     struct row_type **out)
{
	/* The place is made first, so that no type is left without an owner. */
	TRY(index_map_put(&types->by_event, event->index, NULL));
	*out = types->unknown;
	if (event->format)
		TRY(make_type(types, event->format, out));
	return index_map_put(&types->by_event, event->index, *out);
}
