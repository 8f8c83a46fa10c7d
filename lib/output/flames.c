// SPDX-License-Identifier: MIT
/*
 * Each frame is an element whose style variables give its place: --x and --w as parts of the whole,
 * and its level --y. The graph's --from and --span say which part is in view, so the style does the
 * layout, and zooming only changes those two.
 */
#include "output/flames.h"

#include "base/utf8.h"
#include "output/page.h"

#define MAX_FRAMES_DRAWN 10000
#define MAX_NAME_DRAWN 200
/* As a part of the whole. Narrower frames show once they are zoomed in on. flames.js has it too. */
#define NARROWEST_SHOWN 0.001

/* The label is global because -flto may put its user in another object. */
__asm__(".pushsection .rodata\n.globl flames_script\n.hidden flames_script\nflames_script:\n"
	".incbin \"lib/output/flames.js\"\n.byte 0\n.popsection");
extern const char flames_script[];

static const char style[] =
	".flames form { display: flex; gap: 1em; align-items: baseline; margin: .4em 0 }\n"
	".flames [hidden] { display: none !important }\n"
	".view { display: flex; flex-direction: column-reverse; max-height: 50em; overflow-y: auto }\n"
	".frames { --from: 0; --span: 1; position: relative; flex: none; overflow: hidden; "
	"height: calc(var(--levels) * 18px); font-size: 11px; line-height: 17px; color: #000 }\n"
	".frames div { position: absolute; bottom: calc(var(--y) * 18px); height: 17px; "
	"left: max(0%, (var(--x) - var(--from)) / var(--span) * 100%); "
	"right: max(0%, 100% - (var(--x) + var(--w) - var(--from)) / var(--span) * 100%); "
	"background: hsl(var(--h), 75%, 72%); box-shadow: inset -.5px 0 Canvas; text-indent: 3px; "
	"overflow: hidden; white-space: pre; cursor: pointer }\n"
	".frames .found { background: #d8f }\n";

struct flames {
	uint64_t *weights; /* by a node's index: its own and that of all below it */
	uint64_t least;	   /* of a frame that is drawn */
	enum flame_unit unit;
	struct buf words;
	struct buf *out;
};

static uint64_t add_up(uint64_t *weights, const struct stack_node *node)
{
	uint64_t weight = node->own;

	for (const struct stack_node *child = node->children; child; child = child->next)
		if (__builtin_add_overflow(weight, add_up(weights, child), &weight))
			weight = UINT64_MAX;
	return weights[node->index] = weight;
}

static double part_of_whole(const struct flames *flames, uint64_t weight)
{
	return (double)weight / (double)flames->weights[0];
}

static bool is_shown(const struct flames *flames, const struct stack_node *node)
{
	uint64_t weight = flames->weights[node->index];

	return weight >= flames->least && part_of_whole(flames, weight) >= NARROWEST_SHOWN;
}

static void put_frame_name(struct flames *flames, const struct stack_node *node)
{
	const struct frame_name *name = node->name;

	if (!name)
		buf_puts(&flames->words, "all");
	else
		buf_append_visible(&flames->words, name->text, MIN(name->len, MAX_NAME_DRAWN), "");
	if (name && name->len > MAX_NAME_DRAWN)
		buf_puts(&flames->words, "...");
	put_as_html(&flames->words, flames->out);
}

static void put_frames(struct flames *flames, const struct stack_node *node, uint64_t start)
{
	uint64_t weight = flames->weights[node->index];
	double part = part_of_whole(flames, weight);
	struct phrase amount =
		flames->unit == FLAMES_COUNT_STACKS
			? counted(weight, "stack", "stacks")
			: duration_words(weight, flames->unit == FLAMES_COUNT_NANOSECONDS);

	buf_printf(flames->out, "<div%s style=\"--x:%.12g;--w:%.9g;--y:%u;--h:%u\" title=\"",
		   is_shown(flames, node) ? "" : " hidden", part_of_whole(flames, start), part,
		   node->depth, hue_of(node->name ? node->name->text : "", 5, 50));
	put_frame_name(flames, node);
	buf_printf(flames->out, ": %s, %.1f%%\">", amount.text, 100 * part);
	put_frame_name(flames, node);
	buf_puts(flames->out, "</div>\n");
	for (const struct stack_node *child = node->children; child; child = child->next) {
		if (flames->weights[child->index] >= flames->least)
			put_frames(flames, child, start);
		start += flames->weights[child->index];
	}
}

static void put_graph(struct flames *flames, const struct stack_tree *tree)
{
	size_t left_out = 0;
	unsigned int depth = 0;

	for (const struct stack_node *node = &tree->root; node; node = stack_node_next(node)) {
		uint64_t weight = flames->weights[node->index];

		left_out += weight && weight < flames->least;
		if (is_shown(flames, node))
			depth = MAX(depth, node->depth);
	}
	buf_printf(
		flames->out,
		"<div class=\"flames\"><form hidden><input type=\"search\" placeholder=\"Search\" "
		"aria-label=\"Search\"><button type=\"reset\">Reset</button>"
		"<span>Click a frame to zoom.</span><output></output></form>\n"
		"<div class=\"view\"><div class=\"frames\" style=\"--levels:%u\">\n",
		depth + 1);
	put_frames(flames, &tree->root, 0);
	buf_puts(flames->out, "</div></div></div>\n");
	if (left_out)
		buf_printf(flames->out,
			   "<p>%s too narrow to be drawn or searched; see flyrec export --format "
			   "folded.</p>\n",
			   counted(left_out, "frame is", "frames are").text);
	if (tree->is_cut)
		buf_puts(flames->out, "<p>Past a limit, frames count as their callers.</p>\n");
}

void draw_flames(const struct stack_tree *tree, enum flame_unit unit, struct buf *out)
{
	size_t count = tree->nodes.count + 1;
	auto_free uint64_t *weights = calloc(count, sizeof(*weights));
	struct flames flames = { weights, .unit = unit, .out = out };

	if (!weights) {
		out->failed = true;
		return;
	}
	add_up(weights, &tree->root);
	flames.least = least_of_heaviest(weights, count, MAX_FRAMES_DRAWN);
	put_graph(&flames, tree);
	buf_release(&flames.words);
}

void put_flames_style(struct buf *out)
{
	buf_printf(out, "<style>\n%s</style>\n", style);
}

void put_flames_script(struct buf *out)
{
	buf_printf(out, "<script>%s</script>\n", flames_script);
}
