# For rattler-build. See docs/installing.md.
package:
  name: weft
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - test -x configure || ./autogen.sh
    - ./configure --prefix="$PREFIX" --with-mpi="$PREFIX" --with-verbs
    - make -j"$CPU_COUNT" install

requirements:
  build:
    - ${{ compiler('c') }}
    - sysroot_${{ target_platform }} 2.28.*
    - autoconf
    - automake
    - make
  host:
    # Before 5.0.7 a communicator is laid out otherwise.
    - openmpi >=5.0.7,<5.1
    - rdma-core
  run:
    - openmpi >=5.0.7,<5.1
    - __glibc >=2.28

tests:
  - script:
      - "ompi_info | grep 'btl: weft'"
      - weft-info --version

about:
  summary: Transport for Open MPI on ordinary Ethernet
  license: BSD-3-Clause
  license_file: LICENSE
