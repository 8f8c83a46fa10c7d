// SPDX-License-Identifier: MIT
/*
 * Has libtracefs translate a statement. It gives its result only as echo commands, which are not
 * quoted for a shell, so the lines are taken out of those.
 */
#include <tracefs.h>

#include "base/lines.h"
#include "base/nearest.h"
#include "base/words.h"
#include "kernel/setting.h"
#include "kernel/sqlhist/sqlhist.h"
#include "kernel/sqlhist/statement.h"

#define ECHO_START "echo '"
#define MATCH_HANDLER ":onmatch("

DEFINE_SCOPED(tracefs_synth, tracefs_synth_free);

static returns_error struct error *unexpected_result(void)
{
	return error_new(ERR_UNSUPPORTED, "libtracefs cannot translate this statement");
}

/* Takes the aliases that the user never wrote out of @text. */
static void drop_aliases(char *text)
{
	for (char *alias; (alias = strstr(text, ALIAS_PREFIX));) {
		const char *rest = alias + word_length(alias);

		rest += *rest == '.';
		memmove(alias, rest, strlen(rest) + 1);
	}
}

/* @complaint is the statement, a line with a caret, "ERROR: 'TOKEN'", and then the reason. */
static returns_error struct error *explain_refusal(const struct sql_statement *statement,
						   char *complaint)
{
	if (complaint)
		drop_aliases(complaint);

	char *token = complaint ? strstr(complaint, "\nERROR: ") : NULL;
	char *reason = token ? strchr(token + 1, '\n') : NULL;

	if (!reason)
		return unexpected_result();
	token += strlen("\nERROR: ");
	*reason++ = '\0';
	*strchrnul(reason, '\n') = '\0';
	if (statement->has_buckets && !strcmp(token, "'='"))
		return error_new(ERR_UNSUPPORTED, "a cast to buckets=N needs a newer libtracefs "
						  "than this one; cast to LOG2");
	return error_new(ERR_USAGE, "at %s: %s",
			 strcmp(token, "''") ? token : "the end of the statement", reason);
}

static struct error *add_command(struct sqlhist_plan *plan, const char *file, const char *line)
{
	struct sqlhist_command command = { arena_string(&plan->strings, file, strlen(file)),
					   arena_string(&plan->strings, line, strlen(line)) };

	return command.file && command.line ? array_append(&plan->commands, command)
					    : error_nomem();
}

/* The text of "echo 'TEXT' > FILE", or NULL. */
static char *echoed_text(char *line)
{
	char *end = NULL;

	for (char *at = line; at && (at = strstr(at, "' >")); at++)
		end = at;
	if (!end || !has_prefix(line, ECHO_START))
		return NULL;
	*end = '\0';
	return line + strlen(ECHO_START);
}

static struct error *echo_commands(struct tracefs_synth *synth, bool is_join, struct buf *out)
{
	struct tracefs_hist *hist = is_join ? NULL : tracefs_synth_get_start_hist(synth);
	struct trace_seq seq;

	trace_seq_init(&seq);

	bool is_done = is_join ? !tracefs_synth_echo_cmd(&seq, synth)
			       : hist && !tracefs_hist_echo_cmd(&seq, NULL, hist, 0);

	if (is_done && seq.state == TRACE_SEQ__GOOD)
		buf_append(out, seq.buffer, seq.len);
	trace_seq_destroy(&seq);
	tracefs_hist_free(hist);
	return out->len || out->failed ? buf_check(out) : unexpected_result();
}

static struct error *ask_library(struct sql_statement *statement, const char *name, struct buf *out)
{
	auto_free char *complaint = NULL;
	scoped(tracefs_synth) struct tracefs_synth *synth =
		tracefs_sql(statement->tep, name, buf_string(&statement->text), &complaint);

	return synth ? echo_commands(synth, statement->table_count == 2, out)
		     : explain_refusal(statement, complaint);
}

/*
 * Sets *@variable to the argument of @action that fills the field @name. @definition is
 * "s:EVENT TYPE NAME; TYPE NAME[16];", and @action "trace(EVENT,$A,$B)" or "EVENT($A,$B)".
 */
static struct error *find_variable(const char *definition, const char *action, const char *name,
				   struct short_text *variable)
{
	auto_string_list struct string_list fields = { 0 };
	struct nearest nearest = { .typed = name };

	for (const char *end = definition; (end = strchr(end + 1, ';'));) {
		const char *field = memrchr(definition, ' ', end - definition);

		action = strchr(action + 1, '$');
		if (!field++ || !action)
			return unexpected_result();
		TRY(string_list_add(&fields, strf("%.*s", (int)word_length(field), field).text));
		nearest_offer(&nearest, fields.names.items[fields.names.count - 1]);
		*variable = strf("%.*s", (int)strcspn(action, ",)"), action);
		if (!string_list_has(&fields, name))
			continue;
		/* The kernel would compare its address. */
		return end[-1] == ']' ? error_new(ERR_USAGE, "%s is not a number", name) : NULL;
	}

	struct error *err = error_new(ERR_USAGE, "SELECT has no field '%s'", name);

	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "name one with AS %s", name);
}

static struct error *put_saved_fields(const struct cli_strings *saved, const struct sql_table *end,
				      struct buf *out)
{
	const char *separator = "";

	array_for_each(list, &saved->list) {
		for (const char *at = *list; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
			struct short_text name = strf("%.*s", (int)strcspn(at, ", "), at);

			TRY(error_wrap(sql_check_field(end, 1, name.text), "-S"));
			buf_printf(out, "%s%s", separator, name.text);
			separator = ",";
		}
	}
	return *separator ? NULL : error_new(ERR_USAGE, "-S names no field");
}

/*
 * Appends @trigger with the request's handler and actions in the place of "onmatch(...).ACTION".
 * libtracefs has calls for this, but those of 1.6 find none of the statement's variables.
 */
static struct error *put_actions(const struct sqlhist_request *request, const char *definition,
				 const char *trigger, const struct sql_table *end, struct buf *out)
{
	const char *match = strstr(trigger, MATCH_HANDLER);
	const char *action = match ? strstr(match, ").") : NULL;
	const char *filter = action ? strchr(action + 1, ')') : NULL;
	struct short_text variable;

	if (!filter++)
		return unexpected_result();
	action += strlen(").");
	TRY(error_wrap(find_variable(definition, action, request->on_maximum ?: request->on_change,
				     &variable),
		       "%s", request->on_maximum ? "-m" : "-c"));

	struct short_text handler =
		strf(":%s(%s).", request->on_maximum ? "onmax" : "onchange", variable.text);

	buf_append(out, trigger, match - trigger);
	if (request->saved.list.count) {
		buf_printf(out, "%ssave(", handler.text);
		TRY(put_saved_fields(&request->saved, end, out));
		buf_putc(out, ')');
	}
	if (request->traces_too || (!request->snapshots && !request->saved.list.count))
		buf_printf(out, "%s%.*s", handler.text, (int)(filter - action), action);
	if (request->snapshots || request->traces_too)
		buf_printf(out, "%ssnapshot()", handler.text);
	buf_puts(out, filter);
	return buf_check(out);
}

/* Appends @definition, with "unsigned long NAME[]" for each "char NAME[STACK_MARK]". */
static void put_with_stack_types(const char *definition, struct buf *out)
{
	for (const char *mark; (mark = strstr(definition, "[" STACK_MARK "]"));
	     definition = strchr(mark, ']')) {
		const char *name = memrchr(definition, ' ', mark - definition);
		const char *type = name ? memrchr(definition, ' ', name - definition) : NULL;

		if (!type)
			break;
		buf_printf(out, "%.*s unsigned long%.*s[", (int)(type - definition), definition,
			   (int)(mark - name), name);
	}
	buf_puts(out, definition);
}

static struct error *plan_commands(const struct sqlhist_request *request,
				   const struct sql_table *tables, struct buf *echoes,
				   struct sqlhist_plan *plan)
{
	struct lines lines = lines_of(echoes);
	const char *definition = plan->is_join ? echoed_text(lines_next(&lines)) : "";
	const char *start = echoed_text(lines_next(&lines));
	const char *end = plan->is_join ? echoed_text(lines_next(&lines)) : "";
	auto_buf struct buf with_actions = { 0 };
	auto_buf struct buf event = { 0 };

	if (!definition || !start || !end)
		return unexpected_result();
	if (request->on_maximum || request->on_change) {
		TRY(put_actions(request, definition, end, &tables[1], &with_actions));
		end = buf_string(&with_actions);
	}
	put_with_stack_types(definition, &event);
	TRY(buf_check(&event));
	if (plan->is_join)
		TRY(add_command(plan, "dynamic_events", buf_string(&event)));
	TRY(add_command(plan, event_file(tables[0].event, "trigger").text, start));
	return plan->is_join ? add_command(plan, event_file(tables[1].event, "trigger").text, end)
			     : NULL;
}

/* libtracefs looks for the real dynamic_events, even if it is only to print the commands. */
static struct error *find_real_tracefs(const struct notifier *notifier)
{
	struct tracing tracing;
	struct error *err = tracing_open_as_is(&tracing, notifier, R_OK);

	if (!err && !setting_exists(tracing.dir, "dynamic_events"))
		err = error_new(ERR_UNSUPPORTED, "this kernel lacks CONFIG_SYNTH_EVENTS");
	return error_wrap(error_first(err, tracing_close(&tracing)),
			  "libtracefs translates a JOIN only if it can see the kernel's tracefs");
}

struct error *sqlhist_translate(const struct sqlhist_request *request,
				const struct tracing *formats, struct sqlhist_plan *out)
{
	__attribute__((cleanup(sql_statement_release))) struct sql_statement statement = { 0 };
	auto_buf struct buf echoes = { 0 };

	TRY(sql_statement_prepare(&statement, request->sql, formats));
	out->is_join = statement.table_count == 2;
	out->buffer = request->instance && !out->is_join ? request->instance : "";
	if (out->is_join)
		TRY(find_real_tracefs(formats->notifier));
	else if (request->on_maximum || request->on_change)
		return error_new(ERR_USAGE,
				 "-m and -c act on a synthetic event, which needs a JOIN");

	/* Left to find its directory, libtracefs would mount tracefs. */
	if (tracefs_set_tracing_dir((char *)formats->path))
		return error_nomem();

	struct error *err = ask_library(&statement, request->name, &echoes);

	tracefs_set_tracing_dir(NULL);
	return err ?: plan_commands(request, statement.tables, &echoes, out);
}

void sqlhist_plan_release(struct sqlhist_plan *plan)
{
	free(plan->commands.items);
	arena_release(&plan->strings);
}
