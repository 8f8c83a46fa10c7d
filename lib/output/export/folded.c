// SPDX-License-Identifier: MIT
/* "task;outer;inner WEIGHT", a line for each stack, as flame-graph tools read them. */
#include <inttypes.h>

#include "base/utf8.h"
#include "output/export/chosen-stacks.h"

#define FLUSH_SIZE (256 * KiB)

struct folded_export {
	const struct export_job *job;
	struct buf path;
	struct buf text;
};

static struct error *put_node(struct folded_export *self, const struct stack_node *node)
{
	size_t len = self->path.len;

	if (node->own && node->name) {
		buf_append(&self->text, self->path.data, len);
		buf_printf(&self->text, " %" PRIu64 "\n", node->own);
	}
	if (self->text.len >= FLUSH_SIZE)
		TRY(export_write(self->job, &self->text));
	for (const struct stack_node *child = node->children; child; child = child->next) {
		if (node->name)
			buf_putc(&self->path, ';');
		buf_append_visible(&self->path, child->name->text, child->name->len, ";");
		TRY(buf_check(&self->path));
		TRY(put_node(self, child));
		self->path.len = len;
	}
	return NULL;
}

static void release(struct folded_export *self)
{
	buf_release(&self->path);
	buf_release(&self->text);
}

struct error *export_folded(const struct export_job *job)
{
	auto_chosen_stacks struct chosen_stacks chosen = { job };
	__attribute__((cleanup(release))) struct folded_export self = { job };

	TRY(chosen_stacks_read(&chosen));
	if (!chosen.tree)
		return NULL;
	TRY(put_node(&self, &chosen.tree->root));
	return export_write(job, &self.text);
}
