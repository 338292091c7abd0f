/* Iterated local search: 2-opt and Or-opt moves along the neighbour graph, and random swaps of
   adjacent stretches to get out of local optima. */
#include "tour.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_MOVED 3
#define LONGEST_KICKED 12
#define LEAST_GAIN 1e-6 /* so that rounding can't make the search go round in circles */

typedef struct {
    const tw_graph *graph;
    int32_t reach;
    int32_t *path;    /* the node at each place */
    int32_t *place;   /* the place of each node */
    int32_t *waiting; /* a stack of the nodes whose links have changed */
    int32_t *is_waiting;
    int32_t waiting_count;
    double growth; /* of the path's length, since the best one */
} Search;

/* The distance between the nodes at two places. */
static double gap(const Search *s, int32_t a, int32_t b) {
    return s->graph->distances[(size_t)s->path[a] * s->graph->count + s->path[b]];
}

static void wake(Search *s, int32_t place) {
    int32_t node = s->path[place];
    if (!s->is_waiting[node]) s->waiting[s->waiting_count++] = node;
    s->is_waiting[node] = true;
}

static double reversal_cost(const Search *s, int32_t first, int32_t last) {
    return (gap(s, first - 1, last) + gap(s, first, last + 1)) -
           (gap(s, first - 1, first) + gap(s, last, last + 1));
}

/* Reverses a stretch. Every change of the path is made of such reversals. */
static void reverse(Search *s, int32_t first, int32_t last) {
    s->growth += reversal_cost(s, first, last);
    wake(s, first - 1), wake(s, first), wake(s, last), wake(s, last + 1);
    for (; first < last; first++, last--) {
        int32_t a = s->path[first], b = s->path[last];
        s->path[first] = b, s->place[b] = first;
        s->path[last] = a, s->place[a] = last;
    }
}

/* Exchanges the stretches [first, middle) and [middle, stop), each keeping its direction. */
static void swap(Search *s, int32_t first, int32_t middle, int32_t stop) {
    reverse(s, first, middle - 1);
    reverse(s, middle, stop - 1);
    reverse(s, first, stop - 1);
}

static bool inside(const Search *s, int32_t first, int32_t last) {
    return 0 < first && first <= last && last < s->graph->count - 1;
}

/* 2-opt: link the nodes at places a and b by reversing what lies between. */
static bool try_reversal(Search *s, int32_t a, int32_t b) {
    for (int32_t shift = 0; shift <= 1; shift++) {
        int32_t first = (a < b ? a : b) + shift, last = (a < b ? b : a) + shift - 1;
        if (last - first >= s->reach) return false;
        if (inside(s, first, last) && reversal_cost(s, first, last) < -LEAST_GAIN) {
            reverse(s, first, last);
            return true;
        }
    }
    return false;
}

/* Or-opt: move the stretch from `first` to `last` behind the place `target`, either way round. */
static bool try_move(Search *s, int32_t first, int32_t last, int32_t target) {
    if (!inside(s, first, last) || target < 0 || target + 1 >= s->graph->count) return false;
    if (first - 1 <= target && target <= last) return false;
    double saved = gap(s, first - 1, first) + gap(s, last, last + 1) + gap(s, target, target + 1) -
                   gap(s, first - 1, last + 1);
    double forward = gap(s, target, first) + gap(s, last, target + 1);
    double backward = gap(s, target, last) + gap(s, first, target + 1);
    if (!(forward < saved - LEAST_GAIN || backward < saved - LEAST_GAIN)) return false;
    if (backward < forward) reverse(s, first, last);
    if (target < first) swap(s, target + 1, first, last + 1);
    else swap(s, first, last + 1, target + 1);
    return true;
}

static bool try_link(Search *s, int32_t a, int32_t b) {
    if (try_reversal(s, a, b)) return true;
    for (int32_t extra = 0; extra < LONGEST_MOVED; extra++)
        for (int32_t target = b - 1; target <= b; target++)
            if (try_move(s, a, a + extra, target) || (extra && try_move(s, a - extra, a, target)))
                return true;
    return false;
}

static void descend(Search *s) {
    const tw_graph *graph = s->graph;
    while (s->waiting_count) {
        int32_t node = s->waiting[--s->waiting_count], a = s->place[node];
        s->is_waiting[node] = false;
        if (!inside(s, a, a)) continue;
        double before = gap(s, a - 1, a), after = gap(s, a, a + 1);
        for (int32_t rank = 0; rank < graph->degree; rank++) {
            int32_t b = s->place[graph->neighbours[(size_t)node * graph->degree + rank]];
            /* A move that gains has a new link shorter than an old one, at one of its nodes. */
            if (gap(s, a, b) >= (before > after ? before : after)) break;
            if (try_link(s, a, b)) break;
        }
    }
}

/* Gives the same random numbers on every machine, unlike rand(). */
static int32_t random_below(uint64_t *state, int32_t limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)((*state >> 33) % (uint64_t)limit);
}

static void kick(Search *s, uint64_t *state) {
    int32_t end = s->graph->count - 1;
    int32_t middle = 2 + random_below(state, end - 2);
    int32_t first = middle - 1 - random_below(state, LONGEST_KICKED);
    int32_t stop = middle + 1 + random_below(state, LONGEST_KICKED);
    swap(s, first < 1 ? 1 : first, middle, stop > end ? end : stop);
}

int tw_shorten(const tw_graph *graph, int32_t kicks, int32_t reach, int32_t *path) {
    size_t count = (size_t)graph->count;
    for (int32_t node = 0; node < graph->count; node++) path[node] = node;
    if (count < 4) return 0;
    int32_t *memory = calloc(4 * count, sizeof *memory);
    if (!memory) return -1;
    Search s = {graph, reach, memory, memory + count, memory + 2 * count, memory + 3 * count, 0, 0};

    uint64_t state = 0;
    for (int32_t round = 0; round <= kicks; round++) {
        memcpy(s.path, path, count * sizeof *path);
        for (int32_t place = 0; place < graph->count; place++) {
            s.place[s.path[place]] = place;
            if (round == 0) wake(&s, place);
        }
        s.growth = 0;
        if (round > 0) kick(&s, &state);
        descend(&s);
        if (s.growth < -LEAST_GAIN) memcpy(path, s.path, count * sizeof *path);
    }
    free(memory);
    return 0;
}
