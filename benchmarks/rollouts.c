/* The pendulum and the acrobot of workloads.py, as a yardstick. Rollouts run in blocks, with short
   loops over a block innermost, so that the compiler vectorises each one. rows is a multiple of B. */
#include <math.h>

#define B 32
#define EACH _Pragma("omp simd") for (int i = 0; i < B; i++)

static inline double clip(double x, double bound) { return fmin(fmax(x, -bound), bound); }

static inline void load(double theta[][B], const double *rows, int size) {
  for (int k = 0; k < size; k++)
    EACH theta[k][i] = rows[i * size + k];
}

static inline void act(int inputs, double theta[][B], double state[][B], double *action) {
  EACH action[i] = 0;
  for (int unit = 0; unit < 8; unit++) {
    double total[B] = {0};
    for (int k = 0; k < inputs; k++)
      EACH total[i] += theta[unit * inputs + k][i] * state[k][i];
    EACH action[i] += theta[8 * inputs + unit][i] * tanh(total[i]);
  }
}

void pendulum(const double *thetas, double *totals, long rows, long steps, double gamma) {
  for (long first = 0; first < rows; first += B) {
    double theta[24][B], s[2][B], a[B], total[B], weight = 1;
    load(theta, thetas + 24 * first, 24);
    EACH s[0][i] = -1, s[1][i] = total[i] = 0;
    for (long t = 0; t < steps; t++, weight *= gamma) {
      act(2, theta, s, a);
      EACH {
        total[i] += weight * (s[0][i] * s[0][i] + 0.1 * s[1][i] * s[1][i] + 0.001 * a[i] * a[i]);
        s[1][i] = clip(s[1][i] + (15 * sin(s[0][i]) + 3 * clip(a[i], 2)) * 0.05, 8);
        s[0][i] += s[1][i] * 0.05;
      }
    }
    EACH totals[first + i] = total[i];
  }
}

static inline void field(double s[][B], const double *torque, double rate[][B]) {
  /* In a loop of its own, or cos and sin would be merged into a sincos that is not vectorised. */
  double lever[B];
  EACH lever[i] = 0.5 * cos(s[1][i]);
  EACH {
    double u = s[2][i], v = s[3][i], swing = 0.5 * sin(s[1][i]);
    double outer = -4.9 * sin(s[0][i] + s[1][i]), shared = 1.25 + lever[i], whole = 3.5 + 2 * lever[i];
    double first = swing * v * (v + 2 * u) + 14.7 * sin(s[0][i]) - outer;
    double second = torque[i] - swing * u * u - outer, determinant = whole * 1.25 - shared * shared;
    rate[0][i] = u;
    rate[1][i] = v;
    rate[2][i] = (1.25 * first - shared * second) / determinant;
    rate[3][i] = (whole * second - shared * first) / determinant;
  }
}

void acrobot(const double *thetas, double *totals, long rows, long steps, double gamma) {
  for (long first = 0; first < rows; first += B) {
    double theta[40][B], s[4][B], at[4][B], k[4][4][B], a[B], total[B], weight = 1;
    load(theta, thetas + 40 * first, 40);
    EACH s[0][i] = 1, s[1][i] = s[2][i] = s[3][i] = total[i] = 0;
    for (long t = 0; t < steps; t++, weight *= gamma) {
      act(4, theta, s, a);
      EACH total[i] += weight * (s[0][i] * s[0][i] + s[1][i] * s[1][i] + 0.005 * a[i] * a[i] +
                                 0.1 * (s[2][i] * s[2][i] + s[3][i] * s[3][i]));
      field(s, a, k[0]);
      for (int stage = 1; stage < 4; stage++) {
        for (int d = 0; d < 4; d++)
          EACH at[d][i] = s[d][i] + (stage == 3 ? 0.2 : 0.1) * k[stage - 1][d][i];
        field(at, a, k[stage]);
      }
      for (int d = 0; d < 4; d++)
        EACH s[d][i] += 0.2 / 6 * (k[0][d][i] + 2 * k[1][d][i] + 2 * k[2][d][i] + k[3][d][i]);
      EACH s[2][i] = clip(s[2][i], 4 * M_PI), s[3][i] = clip(s[3][i], 9 * M_PI);
    }
    EACH totals[first + i] = total[i];
  }
}
