/* patterns.h: the algorithms. In each, a host's ranks talk only to each other, but for the one that
 * leads the segment. */
#ifndef WEFT_PATTERNS_H
#define WEFT_PATTERNS_H

#include <limits.h>

#include "common/coll/builder.h"

/* --- tree.c --- */

#define WEFT_NO_PARENT UINT_MAX

/* A rank's neighbours in a tree. Children with less below them come first. */
typedef struct {
    unsigned parent;
    unsigned count;
    unsigned children[2 * 3 * 16]; /* in two trees of radix 4, with 2^32 nodes */
} weft_tree;

/* Those in the tree of this host alone, whose root is its leader. */
void weft_tree_link_host(const weft_builder *builder, weft_tree *tree);

/* Combines the children's results with `own` in `sum`, and sends that to the parent. They are
 * received in `spare`. A rank that has a parent and no children needs neither. */
void weft_tree_reduce(weft_builder *builder, const weft_tree *tree, const uint8_t *own,
                      uint8_t *sum, uint8_t *spare, size_t length);
void weft_tree_spread(weft_builder *builder, const weft_tree *tree, uint8_t *data, size_t length);

void weft_build_tree(weft_builder *builder);

/* --- circle.c and pairs.c --- */

void weft_build_circle(weft_builder *builder);
void weft_build_pairs(weft_builder *builder);

#endif
