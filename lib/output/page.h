/* SPDX-License-Identifier: MIT */
/*
 * What every HTML page shares: its head and style, the escaping of text, and the parts of a
 * picture. A page is one file that loads nothing. It needs no closing tags.
 */
#pragma once

#include "base/buf.h"
#include "output/words.h"

/* The height of a line in a picture, in pixels. */
#define PICTURE_LINE 18

/*
 * Appends the head, and moves @title there and to the first heading. @style is added to the common
 * style. No script can run but the one with @script_hash ("sha256-..."), which may be NULL.
 */
void page_start(struct buf *title, const char *style, const char *script_hash, struct buf *out);

/* Moves @words to @out as HTML's text, which is also safe in a quoted attribute. */
void put_as_html(struct buf *words, struct buf *out);
/* The same within an element. @tag may have attributes: "p class=\"broken\"". */
void put_html_element(const char *tag, struct buf *words, struct buf *out);

/* Starts an SVG of class @kind that fills the page's width. The caller ends it with "</svg>". */
void open_picture(const char *kind, size_t height, struct buf *out);
/* @x is a percentage of the width. @text is not escaped, so it must not come from a trace. */
void put_picture_label(double x, size_t y, const char *text, struct buf *out);

/* A bar with a name in it. The detail shows under the pointer. */
struct box {
	double x, width; /* percentages */
	size_t line;
	const char *name; /* not trusted */
	struct phrase detail;
	unsigned int hue;
};

void put_box(const struct box *box, struct buf *out);
/* A hue that @name always gets, of the @range from @least on. */
unsigned int hue_of(const char *name, unsigned int least, unsigned int range);
