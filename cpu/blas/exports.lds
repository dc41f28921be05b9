{
  global:
    _ZN6sluice3cpu10SerialGemm*;
    _ZN6sluice3cpu12SerialLapack*;
  local:
    *;
};
