// SPDX-License-Identifier: MIT
/* The system call that a kernel stack shows. */
#include "analysis/event-stacks.h"
#include "unit.h"

/* @frames are outermost first, and end with NULL. The result lasts as long as @tree. */
static const char *syscall_of(struct stack_tree *tree, const char *const *frames)
{
	struct stack_node *node = &tree->root;

	for (; *frames; frames++) {
		CHECK_OK(stack_tree_descend(tree, &node, *frames, strlen(*frames)));
		node->is_kernel = true;
	}
	return stack_syscall(node) ?: "none";
}

#define SYSCALL_OF(...) syscall_of(&tree, (const char *const[]){ __VA_ARGS__, NULL })

TEST(a_stack_names_its_system_call)
{
	struct stack_tree tree = { 0 };

	CHECK_TEXT(SYSCALL_OF("do_syscall_64", "__x64_sys_futex", "do_futex"), "futex");
	CHECK_TEXT(SYSCALL_OF("do_syscall_64", "ksys_read", "vfs_read", "pipe_read"), "read");
	CHECK_TEXT(SYSCALL_OF("__arm64_sys_mmap", "ksys_mmap_pgoff", "down_write"), "mmap");
	CHECK_TEXT(SYSCALL_OF("do_syscall_64", "__se_sys_ppoll", "do_sys_poll"), "ppoll");
	CHECK_TEXT(SYSCALL_OF("asm_exc_page_fault", "filemap_fault", "io_schedule"), "none");
	CHECK(!stack_syscall(NULL));
	stack_tree_release(&tree);
}
