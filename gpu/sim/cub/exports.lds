/* libsluice_cub.so has the same launchers, so these copies stay hidden. */
{
  global: _ZN6sluice3sim*;
  local: *;
};
