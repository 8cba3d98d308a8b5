/* windows: uses of windows that osc/pt2pt allows, and osc/rdma alone does not. Takes one case. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ATTACHMENTS 5000
#define STRIDE      1100 /* words: no two attachments share a page */
#define ROUNDS      40
#define LATE_US     500000

static int rank, ranks;

static void expect(long found, long wanted)
{
    if (found == wanted)
        return;
    fprintf(stderr, "rank %d found %ld, and wanted %ld\n", rank, found, wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static MPI_Aint address_at_next(const void *here)
{
    MPI_Aint address;

    MPI_Get_address(here, &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, (rank + ranks - 1) % ranks, 0, (rank + 1) % ranks,
                         0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return address;
}

/* One put fills all of the next rank's attachments. */
static size_t attach_many(void)
{
    static long words[ATTACHMENTS][STRIDE];
    static long values[ATTACHMENTS];
    MPI_Datatype all;
    MPI_Win win;

    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, values, 0);
    for (int i = 0; i < ATTACHMENTS; i++) {
        values[i] = (long)i * ranks + (rank + 1) % ranks;
        MPI_Win_attach(win, words[i], sizeof(long));
    }
    MPI_Type_vector(ATTACHMENTS, 1, STRIDE, MPI_LONG, &all);
    MPI_Type_commit(&all);
    MPI_Aint there = address_at_next(words);
    MPI_Win_fence(0, win);
    MPI_Put(values, ATTACHMENTS, MPI_LONG, (rank + 1) % ranks, there, 1, all, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < ATTACHMENTS; i++) {
        expect(words[i][0], (long)i * ranks + rank);
        MPI_Win_detach(win, words[i]);
    }
    MPI_Win_detach(win, values);
    MPI_Type_free(&all);
    MPI_Win_free(&win);
    return sizeof values;
}

/* An error, which must end the job. */
static size_t put_to_detached(void)
{
    static long words[2][STRIDE];
    MPI_Win win;

    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, words[0], sizeof(long));
    MPI_Win_attach(win, words[1], sizeof(long));
    MPI_Win_detach(win, words[1]);
    MPI_Aint there = address_at_next(words[1]);
    MPI_Win_fence(0, win);
    MPI_Put(words[0], 1, MPI_LONG, (rank + 1) % ranks, there, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    return sizeof(long);
}

/* Each rank reads a word that names the next one's place in the job. */
static void read_next(MPI_Comm comm, int step)
{
    int place;
    int size;
    long found = -1;
    long *word;
    MPI_Win win;

    MPI_Comm_rank(comm, &place);
    MPI_Comm_size(comm, &size);
    MPI_Win_allocate(sizeof *word, sizeof *word, MPI_INFO_NULL, comm, &word, &win);
    *word = rank;
    MPI_Win_fence(0, win);
    MPI_Get(&found, 1, MPI_LONG, (place + 1) % size, 0, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    expect(found, (rank + step) % ranks);
    MPI_Win_free(&win);
}

/* The odd and the even ranks make windows at the same moment. */
static size_t split(void)
{
    MPI_Comm half;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        read_next(half, 2);
    }
    MPI_Comm_free(&half);
    return ROUNDS * sizeof(long);
}

static size_t ring(void)
{
    read_next(MPI_COMM_WORLD, 1);
    return sizeof(long);
}

static size_t ring_and_attach(void)
{
    size_t bytes = ring();

    return bytes + attach_many();
}

/* All other ranks post to the first, which starts only after they have. Then they post late, so
 * that a start which did not wait would read the old word. */
static size_t post_many(void)
{
    static long word;
    long *found = calloc((size_t)ranks, sizeof *found);
    MPI_Group all;
    MPI_Group others;
    MPI_Win win;

    MPI_Comm_group(MPI_COMM_WORLD, &all);
    (rank == 0 ? MPI_Group_excl : MPI_Group_incl)(all, 1, (int[]){0}, &others);
    MPI_Win_create(&word, sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int late = 0; late <= 1 && rank > 0; late++) {
        usleep(late ? LATE_US : 0);
        word = late * ranks + rank;
        MPI_Win_post(others, 0, win);
        if (!late)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_wait(win);
    }
    if (rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    for (int late = 0; late <= 1 && rank == 0; late++) {
        MPI_Win_start(others, 0, win);
        for (int other = 1; other < ranks; other++)
            MPI_Get(&found[other], 1, MPI_LONG, other, 0, 1, MPI_LONG, win);
        MPI_Win_complete(win);
        for (int other = 1; other < ranks; other++)
            expect(found[other], late * ranks + other);
    }
    MPI_Win_free(&win);
    MPI_Group_free(&others);
    MPI_Group_free(&all);
    free(found);
    return sizeof word;
}

static const struct {
    const char *name;
    size_t (*run)(void);
} cases[] = {{"attach-many", attach_many},
             {"put-to-detached", put_to_detached},
             {"post-many", post_many},
             {"split", split},
             {"ring", ring},
             {"ring-and-attach", ring_and_attach}};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        size_t bytes = cases[i].run();
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            printf("ok %s bytes=%zu\n", argv[1], bytes);
        MPI_Finalize();
        return EXIT_SUCCESS;
    }
    fputs("usage: windows attach-many|put-to-detached|post-many|split|ring|ring-and-attach\n",
          stderr);
    return 2;
}
