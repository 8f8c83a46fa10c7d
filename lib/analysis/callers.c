// SPDX-License-Identifier: MIT
#include "analysis/callers.h"

struct error *callers_of_event(struct scan *scan, const struct event_type *type,
			       const struct record *record, struct callers *out)
{
	const struct typed_fields *fields;

	*out = (struct callers){ 0 };
	TRY(scan_typed_fields(scan, type, &fields));
	for (const struct typed_field *at = fields->items; at < fields->items + fields->count; at++)
		if (at->is_stack)
			*out = (struct callers){ at, typed_array_of(at, record) };

	const struct trace *trace = scan->traces[type->trace_index];

	if (type->role == ROLE_USER_STACK && trace->user_names.list.count) {
		out->names = &trace->user_names;
		out->pid = trace_common_fields(trace, record).pid;
	}
	return NULL;
}

struct error *callers_descend(struct callers callers, struct stack_tree *tree,
			      struct stack_node **node, struct buf *name)
{
	for (uint32_t i = callers.addresses.count; i--;) {
		struct typed_value caller = typed_element(callers.field, callers.addresses, i);
		const struct stack_node *parent = *node;
		const struct user_name *known =
			callers.names ? user_names_find(callers.names, callers.pid, caller.number)
				      : NULL;

		name->len = 0;
		if (known)
			buf_append(name, known->text, known->len);
		else
			typed_value_print(callers.field, &caller, name);
		TRY(buf_check(name));
		TRY(stack_tree_descend(tree, node, name->data, name->len));
		if (*node != parent)
			(*node)->is_kernel = callers.field->type == VALUE_SYMBOL;
	}
	return NULL;
}
