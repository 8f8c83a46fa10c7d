/* SPDX-License-Identifier: MIT */
/* Flame graphs for a page. They show without the script, which adds zooming and searching. */
#pragma once

#include "analysis/stack-tree.h"
#include "base/buf.h"

/* For page_start(). The hash is of flames.js; after a change, test_summary_page.py tells it. */
#define FLAMES_SCRIPT_HASH "sha256-chiOFEr3IlMdjYAKBnLOBJSAW068hg6ggkCG3J1RbWQ="

enum flame_unit {
	FLAMES_COUNT_STACKS,
	FLAMES_COUNT_NANOSECONDS,
	FLAMES_COUNT_TICKS
};

/* Once, before the first graph. */
void put_flames_style(struct buf *out);
/* @tree has some weight. Callees are drawn in its order. */
void draw_flames(const struct stack_tree *tree, enum flame_unit unit, struct buf *out);
/* Once, after the last graph. */
void put_flames_script(struct buf *out);
