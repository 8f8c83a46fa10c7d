// SPDX-License-Identifier: MIT
/* The events that a statement names, and their fields. */
#include "base/io.h"
#include "base/nearest.h"
#include "base/words.h"
#include "kernel/event-directories.h"
#include "kernel/sqlhist/statement.h"

#define EXAMPLE "SELECT FIELD, ... FROM EVENT [JOIN EVENT ON FIELD = FIELD] [WHERE CONDITION]"

/* The kernel gives every event these fields. They are in no format, so libtracefs refuses them. */
static const char implicit_fields[] =
	"\tfield:int common_cpu;\toffset:0;\tsize:4;\tsigned:1;\n"
	"\tfield:char common_stacktrace[" STACK_MARK "];\toffset:0;\tsize:" STACK_MARK
	";\tsigned:0;\n"
	"\tfield:char stacktrace[" STACK_MARK "];\toffset:0;\tsize:" STACK_MARK ";\tsigned:0;\n";

/* A copy of tracefs has no available_events. */
static struct error *list_events(const struct tracing *formats, struct event_list *out)
{
	auto_string_list struct string_list systems = { 0 };
	auto_buf struct buf text = { 0 };

	TRY(event_directories_list_systems(formats, "", &systems));
	array_for_each(system, &systems.names) {
		auto_string_list struct string_list events = { 0 };

		TRY(event_directories_list_events(formats, "", *system, &events));
		array_for_each(event, &events.names)
			buf_printf(&text, "%s:%s\n", *system, *event);
	}
	if (!text.len && !text.failed)
		return error_new(ERR_USAGE, "%s/events holds no event", formats->path);
	return event_list_parse(out, &text);
}

static struct error *load_format(struct sql_statement *statement, struct sql_table *table,
				 const struct tracing *formats)
{
	const struct event_name *event = table->event;
	auto_buf struct buf text = { 0 };
	auto_buf struct buf fields = { 0 };

	table->format = tep_find_event_by_name(statement->tep, event->system, event->name);
	if (table->format)
		return NULL;
	TRY(read_file(formats->dir, event_file(event, "format").text, &text));

	/* The print format is of no use here, and is what libtraceevent may fail to parse. */
	const char *end = strstr(buf_string(&text), "\nprint fmt:");

	buf_append(&fields, text.data, end ? end - text.data : 0);
	buf_printf(&fields, "%s\nprint fmt: \"\"\n", implicit_fields);
	TRY(buf_check(&fields));
	if (!end || tep_parse_format(statement->tep, &table->format, fields.data, fields.len,
				     event->system))
		return error_new(ERR_DAMAGED, "%s/%s is not an event's format", formats->path,
				 event_file(event, "format").text);
	return NULL;
}

/* @at is the event's name, which "[AS] ALIAS" may follow. */
static struct error *add_table(struct sql_statement *statement, const char *const *at,
			       const struct tracing *formats)
{
	struct sql_table *table = &statement->tables[statement->table_count++];
	struct short_text name = strf("%s", unescaped(*at));
	const char *alias = at[1 + is(at[1], "as")];
	char *dot = strchr(name.text, '.');

	if (dot)
		*dot = ':';
	TRY(event_list_find_one(&statement->events, name.text, &table->event));
	table->qualifier = is_name(alias) ? unescaped(alias) : table->event->name;
	if (table > statement->tables && !strcmp(table->qualifier, table[-1].qualifier))
		return error_new(ERR_USAGE, "both events are called %s; give each a name with AS",
				 table->qualifier);
	return load_format(statement, table, formats);
}

struct error *sql_find_tables(struct sql_statement *statement, const char *const *tokens,
			      const struct tracing *formats)
{
	TRY(list_events(formats, &statement->events));
	statement->tep = tep_alloc();
	if (!statement->tep)
		return error_nomem();
	tep_set_long_size(statement->tep, sizeof(long));
	for (const char *const *at = tokens; **at; at++) {
		if (!is(*at, statement->table_count ? "join" : "from") || !is_name(at[1]))
			continue;
		if (statement->table_count == ARRAY_SIZE(statement->tables))
			return error_new(ERR_USAGE, "only two events can be joined");
		TRY(add_table(statement, at + 1, formats));
	}
	if (!statement->table_count || !is(tokens[0], "select"))
		return error_new(ERR_USAGE, "the statement must read " EXAMPLE);
	return NULL;
}

bool sql_has_field(const struct sql_table *table, const char *name)
{
	return words_have("TIMESTAMP TIMESTAMP_USECS common_timestamp common_timestamp.usecs",
			  name) ||
	       tep_find_any_field(table->format, name);
}

struct error *sql_check_field(const struct sql_table *tables, size_t count, const char *name)
{
	static const char *const keywords[] = { "TIMESTAMP", "TIMESTAMP_USECS", "TIMESTAMP_DELTA",
						"TIMESTAMP_DELTA_USECS", "STACKTRACE" };
	struct nearest nearest = { .typed = name };

	for (const struct sql_table *table = tables; table < tables + count; table++) {
		const struct tep_format *format = &table->format->format;

		if (sql_has_field(table, name))
			return NULL;
		for (struct tep_format_field *field = format->fields; field; field = field->next)
			if (table == tables || !sql_has_field(tables, field->name))
				nearest_offer(&nearest, field->name);
	}
	for (struct tep_format_field *field = tables->format->format.common_fields; field;
	     field = field->next)
		nearest_offer(&nearest, field->name);
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		nearest_offer(&nearest, keywords[i]);

	struct error *err =
		count == 1 ? error_new(ERR_USAGE, "%s has no field '%s'", tables->event->name, name)
			   : error_new(ERR_USAGE, "neither %s nor %s has a field '%s'",
				       tables[0].event->name, tables[1].event->name, name);

	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "'flyrec list -F -e %s' lists the fields",
					    tables->event->name);
}
