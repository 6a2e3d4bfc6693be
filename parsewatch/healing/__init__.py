"""`heal`: a Runnable that asks, validates, repairs locally, and only then asks again."""

from parsewatch.healing.failures import Failure, HealingError, is_curable
from parsewatch.healing.healer import Healer, heal
from parsewatch.healing.recovery import RecoveryRates

__all__ = ["Failure", "Healer", "HealingError", "RecoveryRates", "heal", "is_curable"]
