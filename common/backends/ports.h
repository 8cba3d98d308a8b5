/* ports.h: a range of UDP and TCP ports. */
#ifndef WEFT_PORTS_H
#define WEFT_PORTS_H

typedef struct {
    unsigned min; /* 0 for any port */
    unsigned range;
} weft_ports;

#endif
