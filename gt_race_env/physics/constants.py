"""Constants of the world that every car shares."""

TICKS_PER_SECOND = 60
TICK = 1.0 / TICKS_PER_SECOND  # s
GRAVITY = 9.81  # m/s²
AIR_DENSITY = 1.2  # kg/m³
MAX_SPIN = 10.0  # rad/s; the explicit gyroscopic term gains energy above about 25
CONTACT_INERTIA = 1e5  # kg m² in roll and pitch while a car may touch something, so that boxes do not trip
MAX_SPEED = 150.0  # m/s; contacts are sized for cars no faster than this

KERB_GRIP = 0.92  # of asphalt's
RUN_OFF_GRIP = 0.55
RUN_OFF_DRAG = 0.12  # rolling resistance added there, as a share of the load
TYRES_OUT_WHEN_OFF_COURSE = 3
