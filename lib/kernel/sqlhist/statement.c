// SPDX-License-Identifier: MIT
#include "kernel/sqlhist/statement.h"

#include "base/words.h"

enum clause {
	IN_SELECT,
	IN_TABLES,
	IN_ON,
	IN_WHERE
};

struct sql_field {
	const struct sql_table *table;
	const char *name;
	const char *label; /* of a selected one; or "" */
};

struct rewriter {
	struct sql_statement *statement;
	const char *const *at; /* the current token */
	enum clause clause;
	ARRAY(struct sql_field) selected;
	/* Of WHERE, outside parentheses. */
	int depth;
	bool has_and, has_or;
	const struct sql_table *term_table; /* what the terms since the last && are about */
};

static bool is_join(const struct rewriter *self)
{
	return self->statement->table_count == 2;
}

/* Moves *@name past "@qualifier.", if it starts with that. */
static bool skip_qualifier(const char **name, const char *qualifier)
{
	if (!has_prefix(*name, qualifier) || (*name)[strlen(qualifier)] != '.')
		return false;
	*name += strlen(qualifier) + 1;
	return true;
}

/* NULL if *@name has no qualifier. An alias comes before an event's own name. */
static const struct sql_table *take_qualifier(const struct sql_statement *statement,
					      const char **name)
{
	const struct sql_table *tables = statement->tables, *end = tables + statement->table_count;

	for (const struct sql_table *table = tables; table < end; table++)
		if (skip_qualifier(name, table->qualifier))
			return table;
	for (const struct sql_table *table = tables; table < end; table++)
		if (skip_qualifier(name, table->event->name) ||
		    skip_qualifier(name,
				   strf("%s.%s", table->event->system, table->event->name).text))
			return table;
	return NULL;
}

/* For a field with no qualifier. In ON, one that both events have is the second's after the =. */
static struct error *choose_table(const struct rewriter *self, const char *const *at,
				  struct sql_field *field)
{
	const struct sql_table *tables = self->statement->tables;
	const char *name = field->name;
	bool in_first = sql_has_field(tables, name);
	bool in_second = is_join(self) && sql_has_field(tables + 1, name);

	field->table = tables + (in_second && (!in_first || *at[-1] == '='));
	if (in_first && in_second && self->clause != IN_ON)
		return error_new(ERR_USAGE, "both events have '%s'; write %s.%s or %s.%s", *at,
				 tables[0].qualifier, *at, tables[1].qualifier, *at);
	if (in_first || in_second)
		return NULL;
	array_for_each(selected, &self->selected) {
		if (self->clause != IN_SELECT && !strcmp(selected->label, *at)) {
			*field = *selected;
			return NULL;
		}
	}
	if (strchr(name, '.'))
		return error_new(ERR_USAGE, "'%.*s' in %s is not an event of FROM or JOIN",
				 (int)(strrchr(name, '.') - name), name, name);
	return sql_check_field(tables, self->statement->table_count, name);
}

static struct error *find_field(const struct rewriter *self, const char *const *at,
				struct sql_field *out)
{
	*out = (struct sql_field){ .name = unescaped(*at), .label = "" };
	out->table = take_qualifier(self->statement, &out->name);
	/* Every kernel takes the short name as a key. Those that can join stacks take the long. */
	if (!strcmp(out->name, "STACKTRACE"))
		out->name = is_join(self) ? "common_stacktrace" : "stacktrace";
	return out->table ? sql_check_field(out->table, 1, out->name) : choose_table(self, at, out);
}

static void put_field(const struct rewriter *self, struct sql_field field, const char *after)
{
	buf_printf(&self->statement->text, "%s.%s %s ",
		   field.table == self->statement->tables ? FIRST_ALIAS : SECOND_ALIAS, field.name,
		   after);
}

static struct error *put_delta(const struct rewriter *self)
{
	const struct sql_table *tables = self->statement->tables;
	const char *name = is(*self->at, "TIMESTAMP_DELTA") ? "TIMESTAMP" : "TIMESTAMP_USECS";

	if (!is_join(self) || self->clause != IN_SELECT)
		return error_new(ERR_USAGE, "%s can only be selected, and only with a JOIN",
				 *self->at);
	put_field(self, (struct sql_field){ tables + 1, name }, "-");
	put_field(self, (struct sql_field){ tables, name }, "");
	return NULL;
}

/*
 * For "FIELD SIGN FIELD". libtracefs goes by their order, whatever their events: a sum or a
 * difference starts with the second event's field, and a match of an event with itself ends with
 * it.
 */
static struct error *put_pair(struct rewriter *self)
{
	const char *const *at = self->at;
	struct sql_field left, right;

	TRY(find_field(self, at, &left));
	TRY(find_field(self, at + 2, &right));
	if (left.table == right.table)
		return error_new(ERR_USAGE, "%s %s %s needs a field of each event of a JOIN", at[0],
				 at[1], at[2]);
	if (is(at[1], "-") && left.table < right.table)
		return error_new(ERR_USAGE,
				 "libtracefs can only subtract the first event's field from the "
				 "second's; write %s - %s",
				 at[2], at[0]);
	if ((left.table < right.table) != (self->clause == IN_ON))
		SWAP(left, right);
	put_field(self, left, at[1]);
	put_field(self, right, "");
	self->at += 2;
	return NULL;
}

/* @at is the field of "FIELD", "(FIELD)" or "CAST(FIELD AS TYPE)", before "[AS] LABEL". */
static const char *label_of(const char *const *at)
{
	const char *const *next = at + 1;

	if (is(at[-1], "(")) {
		while (**next && !is(*next, ")"))
			next++;
		next += !!**next;
	}
	next += is(*next, "as");
	return is_name(*next) ? *next : "";
}

static struct error *put_selected(struct rewriter *self)
{
	const char *const *at = self->at;
	struct sql_field field;

	TRY(find_field(self, at, &field));
	field.label = label_of(at);
	/* libtracefs would never return. */
	array_for_each(earlier, &self->selected)
		if (earlier->table == field.table && !strcmp(earlier->name, field.name))
			return error_new(ERR_USAGE,
					 "%s is selected twice; libtracefs takes it once", *at);

	const struct tep_format_field *layout = tep_find_any_field(field.table->format, field.name);

	/* libtracefs has a bad format string in its messages for these. */
	if (is(at[-1], "(") && is(at[1], "as") && (!layout || layout->flags & TEP_FIELD_IS_ARRAY))
		return error_new(ERR_USAGE, "%s cannot be cast; only a numeric field can", *at);

	bool needs_label = !strcmp(field.name, "common_stacktrace") && !*field.label &&
			   !is(at[-1], "(") && is_join(self);

	put_field(self, field, needs_label ? "AS stacktrace" : "");
	return array_append(&self->selected, field);
}

static struct error *put_tested(struct rewriter *self)
{
	const char *before = self->at[-1];
	struct sql_field field;

	if (words_have("= == != < <= > >= & ~", before))
		return error_new(ERR_USAGE,
				 "WHERE compares a field with a number or a string; for a string, "
				 "write \"%s\"",
				 *self->at);
	TRY(find_field(self, self->at, &field));
	if (self->term_table && self->term_table != field.table)
		return error_new(ERR_USAGE,
				 "WHERE tests each event by itself, so only && outside parentheses "
				 "can come between %s and a field of the other event",
				 *self->at);
	self->term_table = field.table;
	put_field(self, field, "");
	return NULL;
}

/* libtracefs does not give && and || their usual precedence. */
static struct error *follow_condition(struct rewriter *self, const char *token)
{
	self->depth += is(token, "(") - is(token, ")");
	if (self->depth)
		return NULL;
	if (is(token, "&&") || is(token, ",")) {
		self->has_and = true;
		self->term_table = NULL;
	}
	self->has_or |= is(token, "||");
	if (self->has_and && self->has_or)
		return error_new(ERR_USAGE,
				 "WHERE mixes && and ||; put the terms of || in parentheses");
	return NULL;
}

/* For "EVENT [AS] [ALIAS]". libtracefs would mistake an alias for an equal label. */
static void put_table(struct rewriter *self)
{
	bool is_second = is(self->at[-1], "join") && is_join(self);
	const struct event_name *event = self->statement->tables[is_second].event;
	const char *const *alias = self->at + 1 + is(self->at[1], "as");

	buf_printf(&self->statement->text, "%s.%s AS %s ", event->system, event->name,
		   is_second ? SECOND_ALIAS : FIRST_ALIAS);
	if (is_name(*alias))
		self->at = alias;
}

static struct error *put_name(struct rewriter *self)
{
	const char *const *at = self->at;
	bool is_label = is(at[-1], "as") || is(at[-1], ")") || is_name(at[-1]);

	if (is(at[-1], "from") || is(at[-1], "join")) {
		put_table(self);
		return NULL;
	}
	if (is_label && self->clause == IN_SELECT && !has_prefix(unescaped(*at), ALIAS_PREFIX)) {
		self->statement->has_buckets |= is(*at, "buckets") && is(at[1], "=");
		/* The newer libtracefs that has "buckets=N" reads it as one word. */
		buf_printf(&self->statement->text, "%s%s", *at, is(at[1], "=") ? "" : " ");
		return NULL;
	}
	if (is_label || self->clause == IN_TABLES)
		return error_new(ERR_USAGE, "at '%s': syntax error", *at);
	if (words_have("TIMESTAMP_DELTA TIMESTAMP_DELTA_USECS", *at))
		return put_delta(self);
	if (self->clause == IN_WHERE)
		return put_tested(self);
	if (words_have(self->clause == IN_ON ? "= ==" : "+ -", at[1]) && is_name(at[2]))
		return put_pair(self);
	if (self->clause == IN_ON)
		return error_new(ERR_USAGE, "at '%s': ON takes FIELD = FIELD", *at);
	return put_selected(self);
}

static struct error *put_token(struct rewriter *self)
{
	const char *token = *self->at;

	if (is(token, "from") || is(token, "join"))
		self->clause = IN_TABLES;
	else if (is(token, "on") || is(token, "where"))
		self->clause = is(token, "on") ? IN_ON : IN_WHERE;
	if (self->clause == IN_WHERE)
		TRY(follow_condition(self, token));
	if (is_name(token))
		return put_name(self);
	buf_puts(&self->statement->text, self->clause == IN_ON && is(token, "&&") ? "," : token);
	if (self->clause != IN_SELECT || !is(token, "="))
		buf_putc(&self->statement->text, ' ');
	return NULL;
}

static void rewriter_release(struct rewriter *self)
{
	free(self->selected.items);
}

struct error *sql_statement_prepare(struct sql_statement *statement, const char *sql,
				    const struct tracing *formats)
{
	__attribute__((cleanup(rewriter_release))) struct rewriter self = { statement };

	TRY(sql_split(sql, &statement->tokens));
	self.at = statement->tokens.list.items + 1;
	TRY(sql_find_tables(statement, self.at, formats));
	for (; **self.at; self.at++)
		TRY(put_token(&self));
	return buf_check(&statement->text);
}

void sql_statement_release(struct sql_statement *statement)
{
	buf_release(&statement->text);
	tep_free(statement->tep);
	event_list_release(&statement->events);
	sql_tokens_release(&statement->tokens);
}
