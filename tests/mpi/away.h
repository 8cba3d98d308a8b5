/* away.h: signals between ranks that make no call to MPI. They need --signals. */
#ifndef EXERCISE_AWAY_H
#define EXERCISE_AWAY_H

void signal_give(int peer);

/* Fails the job after --patience, saying that there was no signal that the peer did `meaning`. */
void signal_await(int peer, const char *meaning);

#endif
