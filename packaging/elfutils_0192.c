/* The static archives of elfutils 0.192, as in Debian 13, call these but do not hold them. What
 * they pass starts with the root of a tsearch tree. Its lock is not needed, as we hold our own. */
#include <search.h>
#include <stddef.h>

typedef int comparison(const void *, const void *);
typedef void *tree_operation(const void *key, void **root, comparison *compare);
typedef void tree_ending(void **root, void (*free_node)(void *));

/* Weak, so that they cannot clash with an archive which has been mended. */
__attribute__((weak)) tree_operation eu_tsearch, eu_tfind, eu_tdelete;
__attribute__((weak)) tree_ending eu_tdestroy, eu_search_tree_fini;
__attribute__((weak)) void eu_search_tree_init(void **root);

void *eu_tsearch(const void *key, void **root, comparison *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison *compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison *compare)
{
	return tdelete(key, root, compare);
}

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_tdestroy(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	eu_search_tree_init(root);
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	eu_tdestroy(root, free_node);
}
