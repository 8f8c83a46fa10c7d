// SPDX-License-Identifier: MIT
#include "output/page.h"

#include "base/fingerprint.h"
#include "base/utf8.h"

/* A percentage of a picture's width. */
#define NARROWEST_LABELLED 2.5

static const char common_style[] =
	":root { color-scheme: light dark }\n"
	"body { font: 15px/1.4 system-ui, sans-serif; max-width: 75em; margin: auto; padding: 1em }\n"
	"h1 { font-size: 1.4em; overflow-wrap: anywhere }\n"
	"h2 { font-size: 1.15em; margin-top: 2em; border-bottom: 1px solid #8886 }\n"
	"h3 { font-size: 1em; margin-bottom: 0 }\n"
	"p { margin: .3em 0 } nav a { margin-right: 1em; white-space: nowrap }\n"
	".broken { background: #e332; border-left: 4px solid #e33; padding: .4em }\n"
	"code { user-select: all; background: #8882; padding: .1em .3em }\n"
	".rows { overflow: auto; margin-bottom: 1em } .long { max-height: 22em; width: fit-content; max-width: 100% }\n"
	"table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
	"th { position: sticky; top: 0; background: Canvas }\n"
	"th, td { padding: .1em .8em; text-align: right; white-space: nowrap }\n"
	"tr > :first-child { text-align: left; min-width: 14em } tr:nth-child(even) { background: #8881 }\n"
	".charts { display: grid; gap: 1em 2em; "
	"grid-template-columns: repeat(auto-fill, minmax(20em, 1fr)) }\n"
	"figure { margin: 0 } figcaption { font-weight: 600; overflow-wrap: anywhere }\n"
	"svg text { font-size: 11px; fill: currentColor } svg text.box { fill: #000 }\n";

void put_as_html(struct buf *words, struct buf *out)
{
	for (const char *at = buf_string(words); *at; at++)
		if (strchr("<>&\"'", *at))
			buf_printf(out, "&#%d;", *at);
		else
			buf_putc(out, *at);
	out->failed |= words->failed;
	words->len = 0;
}

void put_html_element(const char *tag, struct buf *words, struct buf *out)
{
	buf_printf(out, "<%s>", tag);
	put_as_html(words, out);
	buf_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void page_start(struct buf *title, const char *style, const char *script_hash, struct buf *out)
{
	auto_buf struct buf html = { 0 };

	buf_puts(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"Content-Security-Policy\" "
		      "content=\"default-src 'none'; style-src 'unsafe-inline'");
	if (script_hash)
		buf_printf(out, "; script-src '%s'", script_hash);
	buf_printf(out,
		   "\">\n<meta name=\"viewport\" content=\"width=device-width\">\n"
		   "<style>\n%s%s</style>\n",
		   common_style, style);
	put_as_html(title, &html);
	buf_printf(out, "<title>%s</title>", buf_string(&html));
	buf_printf(out, "<h1>%s</h1>", buf_string(&html));
	out->failed |= html.failed;
}

void open_picture(const char *kind, size_t height, struct buf *out)
{
	buf_printf(out, "<svg class=\"%s\" width=\"100%%\" height=\"%zu\" role=\"img\">", kind,
		   height);
}

void put_picture_label(double x, size_t y, const char *text, struct buf *out)
{
	buf_printf(out, "<text x=\"%.2f%%\" y=\"%zu\" text-anchor=\"%s\">%s</text>", x, y,
		   x >= 100 ? "end" : "start", text);
}

unsigned int hue_of(const char *name, unsigned int least, unsigned int range)
{
	return least + (fingerprint_add(FINGERPRINT_START, name, strlen(name)) >> 8) % range;
}

/* An svg of its own cuts the name to the box. */
void put_box(const struct box *box, struct buf *out)
{
	auto_buf struct buf name = { 0 };

	buf_printf(out, "<svg x=\"%.3f%%\" width=\"%.3f%%\" y=\"%zu\" height=\"%d\"><title>",
		   box->x, box->width, box->line * PICTURE_LINE, PICTURE_LINE - 1);
	buf_append_visible(&name, box->name, strlen(box->name), "");
	put_as_html(&name, out);
	buf_printf(
		out,
		": %s</title><rect width=\"100%%\" height=\"100%%\" fill=\"hsl(%u,75%%,72%%)\"/>",
		box->detail.text, box->hue);
	if (box->width >= NARROWEST_LABELLED) {
		buf_printf(out, "<text class=\"box\" x=\"3\" y=\"%d\">", PICTURE_LINE - 5);
		buf_append_visible(&name, box->name, strlen(box->name), "");
		put_as_html(&name, out);
		buf_puts(out, "</text>");
	}
	buf_puts(out, "</svg>");
}
