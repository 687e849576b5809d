// As objects.c, for what C++ adds.
#include <mpi.h>

#include <array>
#include <complex>
#include <vector>

#define W MPI_COMM_WORLD

struct Base {
    double mass;
    char tag;
};

struct Body : Base {
    static int made;
    int id;
};

struct Field {
    std::vector<double> cells = std::vector<double>(2);
    float *halo = new float[3]();
    ~Field() { delete[] halo; }

    void share() {
        MPI_Bcast(cells.data(), 2, MPI_DOUBLE, 0, W);
        MPI_Bcast(cells.data(), 2, MPI_FLOAT, 0, W); // error buffer-type: cells.data()
        MPI_Bcast(&cells[0], 3, MPI_DOUBLE, 0, W); // error buffer-size: allocated at objects.cc
        MPI_Bcast(halo, 4, MPI_FLOAT, 0, W); // error buffer-size: allocated at objects.cc
    }
};

template <class T> void share(T &value, MPI_Datatype type) { MPI_Bcast(&value, 1, type, 0, W); }

struct Waiter {
    MPI_Request request;
    ~Waiter() { MPI_Wait(&request, MPI_STATUS_IGNORE); }
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Field().share();
    std::array<std::complex<double>, 2> waves{};
    Body body{};
    int count = 0;
    MPI_Bcast(waves.data(), 4, MPI_DOUBLE, 0, W);
    MPI_Bcast(&waves, 2, MPI_CXX_DOUBLE_COMPLEX, 0, W);
    MPI_Bcast(&body.mass, 1, MPI_INT, 0, W); // error buffer-type: mass
    share(count, MPI_INT), share(body.mass, MPI_DOUBLE), share(body.id, MPI_INT);
    {
        int scoped = 0;
        Waiter waiter;
        MPI_Ibcast(&scoped, 1, MPI_INT, 0, W, &waiter.request);
    }
    MPI_Request request;
    {
        std::vector<int> gone(5);
        MPI_Ibcast(gone.data(), 5, MPI_INT, 0, W, &request); // error buffer-freed: allocated at objects.cc
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
