"""The network applied to a graph's entities, by row."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.network.mckgc import Fusion, Inputs, Network
from mckgc.model.system.scratch import pieces, scratch

ROWS_AT_ONCE = 4096


class Embedder:
    def __init__(
        self,
        network: Network,
        structure: Tensor,
        modalities: Mapping[ModalityName, Modality],
        degree: Rows,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        """Everything follows `structure` to its device."""
        self.device, self.dtype = structure.device, dtype
        self.network = network.to(self.device)
        self.structure = structure
        self.features = [torch.from_numpy(each.vectors).to(self.device) for each in modalities.values()]
        present = np.stack([degree > 0, *(each.present for each in modalities.values())])
        # An entity without facts has no structure to learn, so its text and image speak for it if it has any.
        present[0] |= ~present.any(0)
        self.present = torch.from_numpy(present).to(self.device)

    def rows(self, rows: NDArray[np.integer | np.bool_]) -> Tensor:
        return torch.from_numpy(rows.astype(np.int64)).to(self.device, non_blocking=True)

    def inputs(self, rows: Tensor) -> Inputs:
        tables = [self.structure, *self.features]
        return Inputs([table.index_select(0, rows).to(self.dtype) for table in tables], self.present[:, rows])

    @torch.inference_mode()
    def queries(self, entities: NDArray[np.integer], relations: NDArray[np.integer]) -> Floats:
        """The query vector of each entity under each directed relation."""
        return self.network.queries(self.inputs(self.rows(entities)), self.rows(relations)).float().cpu().numpy()

    @torch.inference_mode()
    def fusion(self, entities: NDArray[np.integer], relations: NDArray[np.integer]) -> Fusion:
        inputs = self.inputs(self.rows(entities))
        return self.network.fuse(self.network.align(inputs), inputs.present, self.rows(relations))

    @torch.inference_mode()
    def candidates(self, rows: slice = slice(None)) -> Floats:
        """The fused embeddings of these entities."""
        start, stop, _ = rows.indices(len(self.structure))
        fused = scratch((stop - start, self.structure.shape[1]), np.float32)
        for piece in pieces(len(fused), ROWS_AT_ONCE):
            inputs = self.inputs(torch.arange(start + piece.start, start + piece.stop, device=self.device))
            torch.from_numpy(fused[piece]).copy_(self.network.candidates(inputs))
        return fused
